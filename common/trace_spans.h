/*
 * Where an operation's time went. Each of its events ends a hop, which is put down to the service
 * that published it. The hop began with the latest event that came of the same cause, or with that
 * cause itself. An event that is only told again makes no hop.
 */
#pragma once

#include "lib/json.h"

struct trace_span {
    const json_t *event;
    const char *service, *type;
    int64_t began_us, ended_us;
    const struct trace_span *cause; /* NULL for the first, which takes no time */
};

/*
 * `events` is an array of event views, oldest first. Returns the hops for the caller to free; they
 * point into the views.
 */
struct trace_span *trace_spans_from_events(const json_t *events, size_t *count);
