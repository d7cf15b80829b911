#include "cli/dispatch.h"

#include <string.h>
#include <sys/param.h>

#include "cli/client/profile.h"
#include "lib/service/settings.h"
#include "lib/spelling.h"
#include "lib/text.h"

/* Returns our name for what other tools call `word`, or NULL. */
static const char *find_synonym(const char *word)
{
    static const char *const synonyms[][2] = {
        {"list", "ls"},         {"delete", "rm"},    {"remove", "rm"},         {"copy", "cp"},
        {"resume", "wake"},     {"unpause", "wake"}, {"commit", "checkpoint"}, {"rename", "update"},
        {"images", "template"}, {"attach", "shell"}, {"build", "template"},
    };

    for (size_t i = 0; i < COUNT(synonyms); i++)
        if (text_equal(word, synonyms[i][0]))
            return synonyms[i][1];
    return NULL;
}

const struct command *command_select(const char *name, const struct command *table,
                                     struct invocation *invocation)
{
    const char *word = invocation->argv[1];
    AUTO_LIST struct list names = {0};

    if (!word || *word == '-')
        return NULL;
    for (const struct command *command = table; command->name; command++) {
        if (text_equal(word, command->name)) {
            invocation->argc--;
            invocation->argv++;
            return command;
        }
        list_add(&names, command->name);
    }

    const char *meant = find_synonym(word);
    if (!meant || !text_is_one_of(meant, list_array(&names)))
        meant = spelling_suggest(word, list_array(&names));
    if (meant)
        usage_error("there is no command '%s'; did you mean %s %s?", word, name, meant);
    usage_error("there is no command '%s'; see %s --help", word, name);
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
    const char *const *operands =
        settings_parse(PROGRAM_CLIENT, usage, rows, invocation->argc, invocation->argv);

    profile_read_flags();
    return operands;
}

bool operands_match(const char *const *operands, const char *verb, size_t count)
{
    return text_equal(operands[0], verb) && array_length(operands) == count;
}
