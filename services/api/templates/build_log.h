/* Writing a build's log. It is bounded, and an attempt that is over adds nothing. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"

#define AUTO_BUILD_OUTPUT AUTO(build_output_done)

/* A command's output on its way into the log. Set `attempt_id`. */
struct build_output {
    const char *attempt_id;
    struct buffer tail; /* the last few lines */

    struct buffer line;
    json_t *pending;
    size_t pending_bytes;
    bool returned; /* a carriage return was the last byte */
};

/* A line of the builder's own. */
int build_log_note(const char *attempt_id, const char *message, struct error *err) MUST_CHECK;

void build_output_add(struct build_output *output, struct bytes printed);
/* Writes the lines that are whole; the second also the one that is not. */
int build_output_flush(struct build_output *output, struct error *err) MUST_CHECK;
int build_output_finish(struct build_output *output, struct error *err) MUST_CHECK;
void build_output_done(struct build_output *output);
