/* The frames that the API sends about a running process, over an event stream or a WebSocket. */
#pragma once

#include "lib/enum.h"
#include "lib/json.h"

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

/* Returns the exit status in a FRAME_EXITED. */
static inline int frame_exit_status(const json_t *frame)
{
    return (int)json_get_integer(frame, "exit_code") & 0xff;
}

/* Returns the exit status with which a shell reports that a signal ended a process. */
static inline int exit_status_for_signal(int number)
{
    return 128 + number;
}
