/* Command-line parsing from a table of options, which also generates --help. */
#pragma once

#include <stdbool.h>

#include "lib/list.h"

#define EXIT_USAGE 2

/* One option. Set exactly one of `flag`, `value` and `values`. A zeroed row ends the table. */
struct option_row {
    const char *name;
    char letter;
    const char *argument; /* the value's name in --help */
    const char *help;
    bool *flag;
    const char **value;
    struct list *values;
    const char *const *verbs;   /* the only verbs that it can be used with, or NULL for all */
    const char *const *aliases; /* whole arguments that also set a flag, such as "-it" */
    const char *synonym;        /* what other tools call it; whoever types that is told `name` */
    /* What an empty value means, for --help. If NULL it is refused, as a likely unset variable. */
    const char *if_empty;
    /* Set for a setting's flag. Unlike other values, it may be given again, and the last counts. */
    const char *variable;
};

struct usage {
    const char *synopsis; /* "berth cp [OPTIONS] FROM TO" */
    const char *summary;
    int min_operands, max_operands;
    /* After this many operands the rest is another program's command line. 0 means never. */
    int options_end_after;
    /* What the first operand must be, or NULL for anything. The first of them is the default. */
    const char *const *verbs;
};

/* Returns the operands, ending with NULL. Exits after --help or a usage error. */
const char *const *options_parse(const struct usage *usage, const struct option_row *rows, int argc,
                                 char **argv);
/* Returns the help of one option. The caller frees it. */
char *option_describe(const struct option_row *row);
void options_print_help(const struct usage *usage, const struct option_row *rows);
/* Replaces options_print_help as what --help calls before the program exits. */
void options_set_help(void (*print)(const struct usage *usage, const struct option_row *rows));
/* Prints the message on one line, and exits with EXIT_USAGE. */
_Noreturn void usage_error(const char *format, ...) PRINTF(1, 2);
