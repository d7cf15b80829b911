/* Follows the log of a stack that this process has started. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/net/stream.h"

struct stack_log {
    struct stream *stream;
    bool node_is_ready;     /* the node has logged that it is ready */
    char last_warning[512]; /* of any of Berth's services, or empty */
};

/* Opens the log at its current end. */
void stack_log_open(struct stack_log *log);
void stack_log_done(struct stack_log *log);
/* Reads the new lines, and fails with the first one that shows that the stack cannot start. */
int stack_log_check(struct stack_log *log, struct error *err) MUST_CHECK;
/* Copies the new lines to standard error. */
void stack_log_print(struct stack_log *log);
