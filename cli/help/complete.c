#include "cli/help/complete.h"

#include <signal.h>
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/profile.h"
#include "lib/alloc.h"

/* A shell is stuck for as long as this program runs. */
#define API_TIMEOUT_SECONDS 3

static const struct command *completed;
static const char *const *arguments; /* those that follow the command's name */
static const char *current;          /* the last of them, which is being typed */

/* Names come from other users, so none is offered that a shell would treat specially. */
static bool offer(const char *word)
{
    bool is_plain = text_made_of(word, LETTERS DIGITS "._-:", SIZE_MAX);

    if (is_plain && text_after(word, current))
        puts(word);
    return is_plain;
}

static void offer_each(const char *const *words)
{
    for (; *words; words++)
        offer(*words);
}

static void on_timeout(int number UNUSED)
{
    _exit(EXIT_SUCCESS);
}

/* Offers the member `name` of each item, or its id if it has no usable name or an id is being
 * typed. */
static void offer_from_api(const char *path, const char *name)
{
    json_auto_t *items = NULL;
    const json_t *item;
    struct error err;
    size_t index;

    signal(SIGALRM, on_timeout);
    alarm(API_TIMEOUT_SECONDS);
    profile_read_flags();
    if (client_list(path, &items, &err) < 0)
        return;
    json_array_foreach (items, index, item)
        if (!offer(json_get_text(item, name)) || strchr(current, '_'))
            offer(json_get_text(item, "id"));
}

static void offer_contexts(void)
{
    json_auto_t *file = NULL;
    const char *name;
    struct error err;
    json_t *context;

    offer(LOCAL_CONTEXT);
    if (profile_load_contexts(&file, &err) == 0)
        json_object_foreach (json_object_get(file, "contexts"), name, context)
            offer(name);
}

/* `placeholder` is a word of a synopsis, or the name of an option's value. */
static void offer_values(const char *placeholder)
{
    AUTO_FREE char *choices = xstrdup(placeholder);

    if (strstr(placeholder, "SANDBOX"))
        offer_from_api("/sandboxes", "name");
    if (strstr(placeholder, "SNAPSHOT"))
        offer_from_api("/snapshots", "label");
    if (strstr(placeholder, "CONTEXT"))
        offer_contexts();
    for (char *rest = choices, *choice; strchr(placeholder, '|') && (choice = strsep(&rest, "|"));)
        if (text_made_of(choice, LOWERCASE, SIZE_MAX))
            offer(choice);
}

static void offer_operand(const struct usage *usage, int position)
{
    const char *after_options = text_after(strstr(usage->synopsis, "[OPTIONS]"), "[OPTIONS]");
    AUTO_FREE char *words = xstrdup(completed->operands ?: (usage->verbs ? NULL : after_options) ?: "");
    char *rest, *word = strtok_r(words, " ", &rest);

    if (usage->verbs && position == 0) {
        offer_each(usage->verbs);
        return;
    }
    for (; word && position > 0 && !strstr(word, "..."); position--)
        word = strtok_r(NULL, " ", &rest);
    if (word)
        offer_values(word);
}

static void offer_options(const struct option_row *rows)
{
    char form[64];

    for (; rows->name; rows++)
        offer(FORMAT(form, "--%s", rows->name));
    offer("--help");
}

/* Returns the option that takes the next argument as its value, or NULL. */
static const struct option_row *option_awaiting_value(const struct option_row *rows,
                                                      const char *word)
{
    for (const struct option_row *row = rows; row->name; row++)
        if (row->aliases && text_is_one_of(word, row->aliases))
            return NULL;
    for (; rows->name; rows++)
        if (!rows->flag && (word[1] == '-' ? text_equal(word + 2, rows->name)
                                           : word[strlen(word) - 1] == rows->letter))
            return rows;
    return NULL;
}

static void complete_command(const struct usage *usage, const struct option_row *rows)
{
    const struct option_row *awaiting = NULL;
    bool takes_options = true;
    int operands = 0;

    for (const char *const *word = arguments; word[1]; word++) {
        if (awaiting) {
            /* A setting may select the stack to ask. */
            if (awaiting->variable)
                *awaiting->value = *word;
            awaiting = NULL;
        } else if (text_equal(*word, "--")) {
            takes_options = false;
        } else if (takes_options && **word == '-') {
            awaiting = option_awaiting_value(rows, *word);
        } else if (++operands == usage->options_end_after) {
            return;
        }
    }
    if (awaiting && text_equal(awaiting->name, "template"))
        offer_from_api("/templates", "name");
    else if (awaiting)
        offer_values(awaiting->argument);
    else if (takes_options && *current == '-')
        offer_options(rows);
    else
        offer_operand(usage, operands);
}

int complete_words(const struct command *root, const char *const *words)
{
    if (!*words)
        return EXIT_USAGE;
    current = words[array_length(words) - 1];
    for (completed = root; completed && completed->subcommands && words[1]; words++)
        completed = text_equal(*words, "help") ? completed : command_find(completed, *words);
    if (!completed)
        return EXIT_SUCCESS;
    arguments = words;
    if (!completed->subcommands)
        command_describe(completed, complete_command);
    for (const struct command *command = completed->subcommands; command->name; command++)
        offer(command->name);
    return EXIT_SUCCESS;
}
