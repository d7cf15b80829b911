/* Command lines, described by a table from which --help is written too. */
#pragma once

#include <stdbool.h>

#include "lib/list.h"

#define EXIT_USAGE 2

/* Exactly one of `flag`, `value` and `values` receives the option. A row of zeros ends a table. */
struct option_row {
    const char *name;
    char letter;
    const char *argument; /* what --help calls the value */
    const char *help;
    bool *flag;
    const char **value;
    struct list *values;
};

struct usage {
    const char *synopsis; /* "berth cp [OPTIONS] FROM TO" */
    const char *summary;
    int min_operands, max_operands;
    /* Options end after this many operands, since the rest is another program's; 0 for never. */
    int options_end_after;
};

/* Returns the operands, NULL-terminated. Ends the program on --help and on a wrong line. */
const char *const *options_parse(const struct usage *usage, const struct option_row *rows, int argc,
                                 char **argv);
_Noreturn void usage_error(const char *format, ...) PRINTF(1, 2);
