/*
 * Splits an operation's time into spans. Each of its events ends a span, which is attributed to the
 * service that published the event. The span begins at the latest event that descends from the same
 * cause, or else at that cause. A repeated event adds no span.
 */
#pragma once

#include "lib/json.h"

struct trace_span {
    const json_t *event;
    const char *service, *type;
    int64_t began_us, ended_us;
    const struct trace_span *cause; /* NULL for the first span, which has no duration */
};

/*
 * Builds the spans from an array of event_view objects, oldest first. The caller frees the result,
 * which points into those objects.
 */
struct trace_span *trace_spans_from_events(const json_t *events, size_t *count);
