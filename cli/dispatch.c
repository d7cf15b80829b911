#include "cli/dispatch.h"

#include <string.h>
#include <sys/param.h>

#include "lib/service/settings.h"
#include "lib/text.h"

const struct command *command_select(const struct command *table, struct invocation *invocation)
{
    for (const struct command *command = table; command->name; command++) {
        if (text_equal(invocation->argv[1], command->name)) {
            invocation->argc--;
            invocation->argv++;
            return command;
        }
    }
    return NULL;
}

void command_print_help(FILE *out, const char *name, const char *summary,
                        const struct command *table)
{
    int width = 0;

    for (const struct command *command = table; command->name; command++)
        width = MAX(width, (int)strlen(command->name));
    fprintf(out, "Usage: %s COMMAND [OPTIONS]\n\n", name);
    if (summary)
        fprintf(out, "%s\n\n", summary);
    fputs("Commands:\n", out);
    for (const struct command *command = table; command->name; command++)
        fprintf(out, "  %-*s  %s\n", width, command->name, command->summary);
    fprintf(out, "\nSee %s COMMAND --help.\n", name);
}

const char *const *command_parse(const struct invocation *invocation, const struct usage *usage,
                                 const struct option_row *rows)
{
    return settings_parse(PROGRAM_CLIENT, usage, rows, invocation->argc, invocation->argv);
}

bool operands_match(const char *const *operands, const char *verb, size_t count)
{
    return text_equal(operands[0], verb) && array_length(operands) == count;
}
