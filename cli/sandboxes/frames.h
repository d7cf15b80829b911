/* The frames that the API sends about a running process, over an event stream or a WebSocket. */
#pragma once

#include <string.h>

#include "lib/digest.h"
#include "lib/enum.h"
#include "lib/error.h"
#include "lib/json.h"
#include "lib/text.h"

#define FRAME_TYPES(X) \
    X(FRAME_COMMAND, "command") \
    X(FRAME_STARTED, "process_started") \
    X(FRAME_STDOUT, "stdout") \
    X(FRAME_STDERR, "stderr") \
    X(FRAME_GAP, "resync_required") \
    X(FRAME_EXITED, "process_exited") \
    X(FRAME_ERROR, "error")

enum frame_type { FRAME_OTHER, FRAME_TYPES(ENUM_VALUE) };

static inline enum frame_type frame_type_of(const json_t *frame)
{
    const struct enum_type frame_type_enum = ENUM_TYPE("frame type", FRAME_TYPES);

    return enum_parse(&frame_type_enum, json_get_text(frame, "type"));
}

/* Appends the output in a FRAME_STDOUT or FRAME_STDERR to `data`. Other frames have none. */
static inline MUST_CHECK int frame_append_output(const json_t *frame, struct buffer *data,
                                                 struct error *err)
{
    const char *encoded = json_get_text(frame, "data_base64") ?: "";

    if (!base64_decode(data, encoded, strlen(encoded)))
        return fail(err, EBADMSG, "the server sent output that is not base64");
    return 0;
}

/* Returns the exit status in a FRAME_EXITED. */
static inline int frame_exit_status(const json_t *frame)
{
    return (int)json_get_integer(frame, "exit_code") & 0xff;
}

/* Returns why Berth or the kernel ended the process of a FRAME_EXITED, or NULL if neither did. */
static inline const char *frame_exit_cause(const json_t *frame)
{
    if (text_equal(json_get_text(frame, "status"), "timed_out"))
        return "the command ran past its timeout";
    if (text_equal(json_get_text(frame, "reason"), "out_of_memory"))
        return "the sandbox ran out of memory; create one with a larger --memory";
    return NULL;
}

/* Returns the exit status with which a shell reports that a signal ended a process. */
static inline int exit_status_for_signal(int number)
{
    return 128 + number;
}
