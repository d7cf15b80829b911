/* Finds the command that a command line names, and gives it its arguments. */
#pragma once

#include <limits.h>

#include "lib/error.h"
#include "lib/service/options.h"

/* For the `max_operands` of a `struct usage`. */
#define UNLIMITED_OPERANDS INT_MAX

/* One run of a command. */
struct invocation {
    int argc;
    char **argv; /* argv[0] is the command's own name */
    /* What berth exits with if the command returns zero, such as the status of a guest's program.
     */
    int exit_status;
};

/* A table of these ends with a zeroed row. */
struct command {
    const char *name, *summary;
    int (*run)(struct invocation *invocation, struct error *err);
};

/*
 * Returns the command that argv[1] names, and makes that argv[0]. Returns NULL if argv[1] is absent
 * or an option. Any other word is a usage error, whose message calls the table `name`.
 */
const struct command *command_select(const char *name, const struct command *table,
                                     struct invocation *invocation);
/* Prints the help of a program or a command that has subcommands. `summary` may be NULL. */
void command_print_help(FILE *out, const char *name, const char *summary,
                        const struct command *table);
/*
 * Parses the options of a command that calls the API, including --url, --token and --state. `rows`
 * may be NULL. Returns the operands, ending with NULL. Exits after --help or a usage error.
 */
const char *const *command_parse(const struct invocation *invocation, const struct usage *usage,
                                 const struct option_row *rows);
/* Returns whether the first operand is `verb`, and there are `count` operands in all. */
bool operands_match(const char *const *operands, const char *verb, size_t count);
