/* Writes a build's log. Its size is limited, and an attempt that is over can add nothing. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"

#define AUTO_BUILD_OUTPUT AUTO(build_output_done)

/* Splits a command's output into lines for the log. Set `attempt_id`, and leave the rest zero. */
struct build_output {
    const char *attempt_id;
    struct buffer tail; /* the last few lines, for an error message */

    struct buffer line; /* the line that has not ended yet */
    json_t *pending;    /* complete lines that have not been written yet */
    size_t pending_bytes;
    bool after_carriage_return;
};

/* Writes a line of the builder's own, even if the log is full. */
int build_log_note(const char *attempt_id, const char *message, struct error *err) MUST_CHECK;

/* Buffers output. Of a line that is redrawn, as a progress bar is, only the last state is kept. */
void build_output_add(struct build_output *output, struct bytes printed);
/* Writes the complete lines. */
int build_output_flush(struct build_output *output, struct error *err) MUST_CHECK;
/* Writes everything, including a last line that has no newline. */
int build_output_finish(struct build_output *output, struct error *err) MUST_CHECK;
void build_output_done(struct build_output *output);
