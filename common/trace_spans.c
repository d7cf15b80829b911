#include "common/trace_spans.h"

#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/map.h"
#include "lib/text.h"

static bool is_duplicate(const json_t *one, const json_t *other)
{
    return json_equal(json_object_get(one, "type"), json_object_get(other, "type")) &&
           json_equal(json_object_get(one, "subject_id"), json_object_get(other, "subject_id")) &&
           json_equal(json_object_get(one, "body"), json_object_get(other, "body"));
}

static struct trace_span *find_original(struct trace_span *spans, size_t count, const json_t *event)
{
    for (struct trace_span *span = spans; span < spans + count; span++)
        if (is_duplicate(span->event, event))
            return span;
    return NULL;
}

/*
 * Returns the newest span that descends from `cause`, or else `cause`. `latest` is the newest of
 * all.
 */
static const struct trace_span *latest_descendant(const struct trace_span *cause,
                                                  const struct trace_span *latest)
{
    for (; latest > cause; latest--)
        for (const struct trace_span *ancestor = latest->cause; ancestor;
             ancestor = ancestor->cause)
            if (ancestor == cause)
                return latest;
    return cause;
}

static struct trace_span span_of(const json_t *event, const struct trace_span *cause,
                                 const struct trace_span *latest)
{
    int64_t time_us = json_get_integer(event, "time_us");
    int64_t began_us = cause ? latest_descendant(cause, latest)->ended_us : time_us;

    /* Hosts' clocks differ, so make sure that a span does not end before it begins. */
    return (struct trace_span){
        .event = event,
        .service = json_get_text(event, "service"),
        .type = json_get_text(event, "type"),
        .began_us = began_us,
        .ended_us = MAX(began_us, time_us),
        .cause = cause,
    };
}

struct trace_span *trace_spans_from_events(const json_t *events, size_t *count)
{
    struct trace_span *spans = xcalloc(json_array_size(events) + 1, sizeof(*spans)), *latest = NULL;
    AUTO(map_done) struct map by_event = {0};
    json_t *event;
    size_t index;

    *count = 0;
    json_array_foreach (events, index, event) {
        struct trace_span *span = find_original(spans, *count, event);

        if (!span) {
            span = &spans[(*count)++];
            *span = span_of(
                event, map_get(&by_event, json_get_text(event, "cause") ?: "") ?: latest, latest);
            latest = span;
        }
        map_put(&by_event, json_get_text(event, "id") ?: "", span);
    }
    return spans;
}
