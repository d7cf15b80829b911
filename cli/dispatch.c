#include "cli/dispatch.h"

#include <string.h>
#include <sys/param.h>

#include "cli/client/profile.h"
#include "cli/client/table.h"
#include "lib/alloc.h"
#include "lib/service/settings.h"
#include "lib/spelling.h"
#include "lib/text.h"

/* Returns our name for what other tools call `word`, or NULL. */
static const char *find_synonym(const char *word)
{
    static const char *const synonyms[][2] = {
        {"list", "ls"},           {"delete", "rm"},      {"remove", "rm"},
        {"copy", "cp"},           {"resume", "wake"},    {"unpause", "wake"},
        {"commit", "checkpoint"}, {"rename", "update"},  {"images", "template"},
        {"attach", "shell"},      {"build", "template"}, {"top", "ps"},
        {"port", "expose"},       {"reset", "rollback"},
    };

    for (size_t i = 0; i < COUNT(synonyms); i++)
        if (text_equal(word, synonyms[i][0]))
            return synonyms[i][1];
    return NULL;
}

const struct command *command_find(const struct command *parent, const char *name)
{
    for (const struct command *command = parent->subcommands; command->name; command++)
        if (text_equal(name, command->name))
            return command;
    return NULL;
}

/* `path` is the words that name `parent`, such as "berth template". */
static _Noreturn void refuse_command(const struct command *parent, const char *path,
                                     const char *word)
{
    const char *meant = find_synonym(word);
    AUTO_LIST struct list names = {0};

    if (*word == '-')
        usage_error("give the command first, and %s after it; see %s --help", word, path);
    for (const struct command *command = parent->subcommands; command->name; command++)
        list_add(&names, command->name);
    if (!command_find(parent, meant))
        meant = spelling_suggest(word, list_array(&names));
    if (meant)
        usage_error("there is no command '%s'; did you mean %s %s?", word, path, meant);
    usage_error("there is no command '%s'; see %s --help", word, path);
}

static _Noreturn void list_subcommands(const struct command *parent, const char *path,
                                       bool was_asked)
{
    FILE *out = was_asked ? stdout : stderr;
    int width = 0;

    for (const struct command *command = parent->subcommands; command->name; command++)
        width = MAX(width, (int)strlen(command->name));
    fprintf(out, "Usage: %s COMMAND [OPTIONS]\n\n%s.\n", path, parent->summary);
    for (const struct command *command = parent->subcommands; command->name; command++) {
        if (command->group || command == parent->subcommands)
            fprintf(out, "\n%s:\n", command->group ?: "Commands");
        fprintf(out, "  %-*s  %s\n", width, command->name, command->summary);
    }
    fprintf(out, "\nSee %s COMMAND --help.\n", path);
    exit(was_asked ? EXIT_SUCCESS : EXIT_USAGE);
}

static const struct command *selected;

static void print_help_with_example(const struct usage *usage, const struct option_row *rows)
{
    AUTO_FREE char *summary = xasprintf("%s\n\nExample:\n  %s", usage->summary, selected->example);

    options_print_help(&(struct usage){usage->synopsis, summary}, rows);
}

void command_describe(const struct command *command,
                      void (*callback)(const struct usage *usage, const struct option_row *rows))
{
    char *argv[] = {(char *)command->name, "--help", NULL};
    struct error err;

    options_set_help(callback);
    command->run(&(struct invocation){2, argv}, &err);
    abort(); /* every command starts by parsing its options */
}

const struct command *command_select(const struct command *root, struct invocation *invocation)
{
    AUTO_BUFFER struct buffer path = {0};
    bool wants_help = false;

    buffer_printf(&path, "%s", root->name);
    for (selected = root; selected->subcommands; invocation->argc--, invocation->argv++) {
        const char *word = invocation->argv[1];

        if (!word)
            list_subcommands(selected, path.data, wants_help);
        if (text_is_one_of(word, TEXTS("help", "--help", "-h"))) {
            wants_help = true;
            continue;
        }

        const struct command *next = command_find(selected, word);
        if (!next)
            refuse_command(selected, path.data, word);
        selected = next;
        buffer_printf(&path, " %s", word);
    }
    if (wants_help)
        command_describe(selected, print_help_with_example);
    options_set_help(print_help_with_example);
    return selected;
}

const char *const *command_parse(const struct invocation *invocation, const struct usage *usage,
                                 const struct option_row *rows)
{
    const char *const *operands =
        settings_parse(PROGRAM_CLIENT, usage, rows, invocation->argc, invocation->argv);

    profile_read_flags();
    return operands;
}

void command_run_on_each(struct invocation *invocation, const char *const *operands,
                         int (*action)(const struct invocation *invocation, const char *operand,
                                       struct error *err))
{
    for (; *operands; operands++) {
        struct error err;

        if (action(invocation, *operands, &err) == 0)
            continue;
        print_cause(&err);
        invocation->exit_status = EXIT_BERTH_FAILED;
    }
}

bool operands_match(const char *const *operands, const char *verb, size_t count)
{
    return text_equal(operands[0], verb) && array_length(operands) == count;
}
