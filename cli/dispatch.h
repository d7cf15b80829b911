/* Finds the command that a command line names, and gives it its arguments. */
#pragma once

#include <limits.h>

#include "lib/error.h"
#include "lib/service/options.h"

/* As with env(1), this differs from the statuses that programs commonly exit with. */
#define EXIT_BERTH_FAILED 125
/* For the `max_operands` of a `struct usage`. */
#define UNLIMITED_OPERANDS INT_MAX

/* One run of a command. */
struct invocation {
    int argc;
    char **argv; /* argv[0] is the command's own name */
    /* What berth exits with if the command returns zero, such as a guest program's status. */
    int exit_status;
};

/* A table of these ends with a zeroed row. */
struct command {
    const char *name, *summary;
    int (*run)(struct invocation *invocation, struct error *err);
    const char *example;
    const struct command *subcommands; /* in place of `run` and `example` */
    const char *group;                 /* the heading above this command and those that follow it */
    const char *operands; /* what to complete, if the words of its synopsis do not say */
};

/*
 * Returns the command under `root` that the arguments name, and makes its name argv[0]. Exits after
 * a usage error, or after the help of a command that has subcommands.
 */
const struct command *command_select(const struct command *root, struct invocation *invocation);
/* Returns the subcommand that has this name, or NULL. */
const struct command *command_find(const struct command *parent, const char *name);
/* Calls `callback` with the command's usage and options in place of running it, and then exits. */
_Noreturn void command_describe(const struct command *command,
                                void (*callback)(const struct usage *usage,
                                                 const struct option_row *rows));
/*
 * Parses the options of a command that calls the API, including --url, --token and --state. `rows`
 * may be NULL. Returns the operands, ending with NULL. Exits after --help or a usage error.
 */
const char *const *command_parse(const struct invocation *invocation, const struct usage *usage,
                                 const struct option_row *rows);
/* Calls `action` for each operand. A failure is printed and sets the exit status, but skips none.
 */
void command_run_on_each(struct invocation *invocation, const char *const *operands,
                         int (*action)(const struct invocation *invocation, const char *operand,
                                       struct error *err));
/* Returns whether the first operand is `verb`, and there are `count` operands in all. */
bool operands_match(const char *const *operands, const char *verb, size_t count);
