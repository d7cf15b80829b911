#include "common/trace_spans.h"

#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/map.h"
#include "lib/text.h"

static bool says_the_same(const json_t *one, const json_t *other)
{
    return json_equal(json_object_get(one, "type"), json_object_get(other, "type")) &&
           json_equal(json_object_get(one, "subject_id"), json_object_get(other, "subject_id")) &&
           json_equal(json_object_get(one, "body"), json_object_get(other, "body"));
}

static struct trace_span *find_original(struct trace_span *hops, size_t count, const json_t *event)
{
    for (struct trace_span *hop = hops; hop < hops + count; hop++)
        if (says_the_same(hop->event, event))
            return hop;
    return NULL;
}

/* `latest` is the newest hop, and `cause` that one or an earlier. */
static const struct trace_span *latest_outcome(const struct trace_span *cause,
                                               const struct trace_span *latest)
{
    for (; latest > cause; latest--)
        for (const struct trace_span *forebear = latest->cause; forebear;
             forebear = forebear->cause)
            if (forebear == cause)
                return latest;
    return cause;
}

static struct trace_span hop_of(const json_t *event, const struct trace_span *cause,
                                const struct trace_span *latest)
{
    int64_t time_us = json_get_integer(event, "time_us");
    int64_t began_us = cause ? latest_outcome(cause, latest)->ended_us : time_us;

    /* Hosts' clocks differ, but no effect comes before its cause. */
    return (struct trace_span){
        event,    json_get_text(event, "service"), json_get_text(event, "type"),
        began_us, MAX(began_us, time_us),          cause};
}

struct trace_span *trace_spans_from_events(const json_t *events, size_t *count)
{
    struct trace_span *hops = xcalloc(json_array_size(events) + 1, sizeof(*hops)), *latest = NULL;
    AUTO(map_done) struct map by_event = {0};
    json_t *event;
    size_t index;

    *count = 0;
    json_array_foreach (events, index, event) {
        struct trace_span *hop = find_original(hops, *count, event);

        if (!hop) {
            hop = &hops[(*count)++];
            *hop = hop_of(event, map_get(&by_event, json_get_text(event, "cause") ?: "") ?: latest,
                          latest);
            latest = hop;
        }
        map_put(&by_event, json_get_text(event, "id") ?: "", hop);
    }
    return hops;
}
