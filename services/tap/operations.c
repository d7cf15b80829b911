#include "services/tap/operations.h"

#include "common/trace_spans.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/clock.h"
#include "lib/map.h"
#include "lib/text.h"
#include "services/tap/metrics.h"
#include "services/tap/otlp.h"

#define MAX_OPEN 20000
#define MAX_EVENTS 128
/* Events of different kinds may overtake each other on their way to a handler. */
#define STRAGGLER_MS 200
/* Longer than the scheduler lets an operation take, so its end has been missed. */
#define FORGOTTEN_AFTER MINUTES(30)

struct operation {
    json_t *events;
    struct bus_event *outcome;
    int64_t due;
};

static struct map operations;

/* In the order of their times. */
static void insert(json_t *events, json_t *view)
{
    size_t at = json_array_size(events);

    while (at > 0 && json_get_integer(json_array_get(events, at - 1), "time_us") >
                         json_get_integer(view, "time_us"))
        at--;
    json_array_insert(events, at, view);
}

void operations_note(const struct bus_event *event, json_t *view)
{
    const char *id = event->envelope->trace;
    struct operation *operation = id ? map_get(&operations, id) : NULL;

    if (id && !operation && event->kind == SANDBOX_REQUESTED) {
        if (operations.count == MAX_OPEN) {
            metric_note(METRIC_TAP_DROPS, TEXTS("traces"), 1);
            return;
        }
        operation = NEW(struct operation);
        *operation = (struct operation){json_array(), .due = deadline_in(FORGOTTEN_AFTER)};
        map_put(&operations, id, operation);
    }
    if (!operation ||
        (operation->outcome && event->envelope->time_us > operation->outcome->envelope->time_us))
        return;

    bool ends = event->kind == OPERATION_FINISHED && !operation->outcome &&
                text_equal(event->subject_id.text, id);
    if (ends || json_array_size(operation->events) < MAX_EVENTS)
        insert(operation->events, view);
    if (ends) {
        operation->outcome = event_ref((struct bus_event *)event);
        operation->due = deadline_in(STRAGGLER_MS);
    }
}

static void conclude(const struct operation *operation)
{
    const struct operation_outcome *outcome = operation->outcome->body;
    size_t count;
    AUTO_FREE struct trace_span *hops = trace_spans_from_events(operation->events, &count);

    metric_note(METRIC_OPERATION_TIME,
                TEXTS(operation_kind_name(outcome->kind), operation_state_name(outcome->state)),
                (double)(hops[count - 1].ended_us - hops[0].began_us) / 1e6);
    for (const struct trace_span *hop = hops + 1; hop < hops + count; hop++)
        metric_note(METRIC_HOP_TIME, TEXTS(hop->service, hop->type),
                    (double)(hop->ended_us - hop->began_us) / 1e6);
    otlp_add(outcome, hops, count);
}

void operations_conclude_for_ever(void)
{
    for (;; fiber_sleep(STRAGGLER_MS)) {
        for (size_t i = operations.count; i-- > 0;) {
            struct operation *operation = operations.entries[i].content;

            if (now_ms() < operation->due)
                continue;
            if (operation->outcome)
                conclude(operation);
            json_decref(operation->events);
            release_event(&operation->outcome);
            free(map_remove(&operations, id_copy(operations.entries[i].key).text));
        }
    }
}
