#include "cli/help/manual.h"

#include <string.h>
#include <sys/wait.h>

#include "lib/alloc.h"
#include "lib/service/settings.h"
#include "lib/text.h"

static const struct command *described;

static const char *const escapes[UCHAR_MAX + 1] = {
    ['\n'] = "\n\\&", ['\\'] = "\\e",  ['-'] = "\\-",
    ['\''] = "\\(aq", ['`'] = "\\(ga", ['~'] = "\\(ti",
};

/* Prints text as one or more lines of input, none of which roff can take for a request. */
static void print_text(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++)
        fputs(escapes[(unsigned char)*text] ?: (char[]){*text, '\0'}, stdout);
    putchar('\n');
}

static void print_option(char letter, const char *name, const char *argument, const char *help)
{
    char short_form[8] = "", form[128];

    if (letter)
        FORMAT(short_form, "-%c, ", letter);
    puts(".TP\n.B");
    print_text(FORMAT(form, "%s--%s %s", short_form, name, argument ?: ""));
    print_text(help);
}

static void print_command(const struct usage *usage, const struct option_row *rows)
{
    puts(".SS");
    print_text(usage->synopsis);
    print_text(usage->summary);
    for (; rows->name; rows++) {
        AUTO_FREE char *help = option_describe(rows);

        if (!rows->variable)
            print_option(rows->letter, rows->name, rows->argument, help);
    }
    puts(".PP\nExample:\n.RS\n.EX");
    print_text(described->example);
    puts(".EE\n.RE");
}

/* A command gives its options only as it runs, and then exits. So each has a process of its own. */
static bool print_commands(const struct command *parent)
{
    for (const struct command *command = parent->subcommands; command->name; command++) {
        int status;

        if (command->group)
            printf(".SH \"%s\"\n", command->group);
        if (command->subcommands) {
            if (!print_commands(command))
                return false;
            continue;
        }
        described = command;

        pid_t child = fflush(stdout) == 0 ? fork() : -1;
        if (child == 0)
            command_describe(command, print_command);
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
            return false;
    }
    return true;
}

int manual_print(const struct command *root)
{
    printf(".TH BERTH 1 \"\" \"Berth " BERTH_VERSION "\"\n.ad l\n.nh\n.SH NAME\nberth \\- %s\n",
           root->summary);
    puts(
        ".SH SYNOPSIS\n.B berth\nCOMMAND [OPTIONS]\n.SH OPTIONS\n"
        "Every command that calls the API takes these. The settings of berth up and berth cluster\n"
        "are listed by their \\-\\-help.");
    for (const struct setting_row *row = setting_rows; row < setting_rows + SETTING_COUNT; row++) {
        if (row->programs & PROGRAM_CLIENT) {
            print_option(0, row->flag, row->argument, row->help);
            printf("[%s]\n", row->variable);
        }
    }
    if (!print_commands(root))
        return EXIT_FAILURE;
    puts(".SH \"EXIT STATUS\"\n0 on success, 2 for a wrong argument, and 125 for any other "
         "failure. A command that\n"
         "runs a program in a sandbox exits with that program's status.");
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
