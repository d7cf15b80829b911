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
};

struct usage {
    const char *synopsis; /* "berth cp [OPTIONS] FROM TO" */
    const char *summary;
    int min_operands, max_operands;
    /* After this many operands the rest is another program's command line. 0 means never. */
    int options_end_after;
};

/* Returns the operands, ending with NULL. Exits after --help or a usage error. */
const char *const *options_parse(const struct usage *usage, const struct option_row *rows, int argc,
                                 char **argv);
/* Prints the message and exits with EXIT_USAGE. */
_Noreturn void usage_error(const char *format, ...) PRINTF(1, 2);
