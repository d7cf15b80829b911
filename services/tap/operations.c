#include "services/tap/operations.h"

#include "common/trace_spans.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/clock.h"
#include "lib/map.h"
#include "lib/text.h"
#include "services/tap/metrics.h"
#include "services/tap/otlp.h"

#define MAX_OPEN_OPERATIONS 20000
#define MAX_EVENTS_PER_OPERATION 128
/* Events may arrive out of order, so wait this long after an operation's last event. */
#define LATE_EVENT_WAIT_MS 200
/* This is longer than the scheduler allows, so the operation's last event must have been missed. */
#define OPERATION_TIMEOUT MINUTES(30)

struct operation {
    json_t *events;
    struct bus_event *outcome;
    int64_t due;
};

static struct map operations;

static void insert_by_time(json_t *events, json_t *view)
{
    size_t at = json_array_size(events);

    while (at > 0 && json_get_integer(json_array_get(events, at - 1), "time_us") >
                         json_get_integer(view, "time_us"))
        at--;
    json_array_insert(events, at, view);
}

void operations_add_event(const struct bus_event *event, json_t *view)
{
    const char *id = event->envelope->trace;
    struct operation *operation = id ? map_get(&operations, id) : NULL;

    if (id && !operation && event->kind == SANDBOX_REQUESTED) {
        if (operations.count == MAX_OPEN_OPERATIONS) {
            metric_record(METRIC_TAP_DROPS, TEXTS("traces"), 1);
            return;
        }
        operation = NEW(struct operation);
        *operation = (struct operation){json_array(), .due = deadline_in(OPERATION_TIMEOUT)};
        map_put(&operations, id, operation);
    }
    if (!operation ||
        (operation->outcome && event->envelope->time_us > operation->outcome->envelope->time_us))
        return;

    bool ends = event->kind == OPERATION_FINISHED && !operation->outcome &&
                text_equal(event->subject_id.text, id);
    if (ends || json_array_size(operation->events) < MAX_EVENTS_PER_OPERATION)
        insert_by_time(operation->events, view);
    if (ends) {
        operation->outcome = event_ref((struct bus_event *)event);
        operation->due = deadline_in(LATE_EVENT_WAIT_MS);
    }
}

static void finish(const struct operation *operation)
{
    const struct operation_outcome *outcome = operation->outcome->body;
    size_t count;
    AUTO_FREE struct trace_span *spans = trace_spans_from_events(operation->events, &count);

    metric_record(METRIC_OPERATION_TIME,
                  TEXTS(operation_kind_name(outcome->kind), operation_state_name(outcome->state)),
                  (double)(spans[count - 1].ended_us - spans[0].began_us) / 1e6);
    for (const struct trace_span *span = spans + 1; span < spans + count; span++)
        metric_record(METRIC_HOP_TIME, TEXTS(span->service, span->type),
                      (double)(span->ended_us - span->began_us) / 1e6);
    otlp_add(outcome, spans, count);
}

void operations_run(void)
{
    for (;; fiber_sleep(LATE_EVENT_WAIT_MS)) {
        for (size_t i = operations.count; i-- > 0;) {
            struct operation *operation = operations.entries[i].content;

            if (now_ms() < operation->due)
                continue;
            if (operation->outcome)
                finish(operation);
            json_decref(operation->events);
            release_event(&operation->outcome);
            free(map_remove(&operations, id_copy(operations.entries[i].key).text));
        }
    }
}
