#include "services/api/sandboxes/operation_events.h"

#include <sys/param.h>

#include "bus/bus.h"
#include "db/operations.h"
#include "services/api/http/paging.h"
#include "services/api/http/sse.h"
#include "services/api/sandboxes/sandboxes.h"

#define LAST_SEQUENCE 3
#define BUSY_POLL_MS 100
/* With no operation in progress, polling only covers for a lost sandbox.requested event. */
#define IDLE_POLL_MS 2000

static int send_event(struct request *request, const struct operation_event_row *event,
                      struct error *err)
{
    return sse_send(request, event->type, event->sequence, json_incref(event->item), err);
}

/* Waits for an event on the bus or until the next poll, and keeps the stream alive. */
static int wait_for_change(struct request *request, struct bus_watch *watch, int64_t milliseconds,
                           int64_t *keep_alive_at, struct error *err)
{
    if (bus_watch_next(watch, deadline_in(milliseconds), NULL) == -ECANCELED)
        return fail(err, ECANCELED, "the client has gone");
    if (now_ms() < *keep_alive_at)
        return 0;
    *keep_alive_at = deadline_in(SSE_KEEPALIVE_INTERVAL);
    return sse_keep_alive(request, err);
}

static int load_events(struct request *request, struct operation_event_row **events,
                       struct error *err)
{
    const char *id = request_parameter(request, "operation_id");

    TRY(db_operation_list_events(request->org_id.text, id, events, err));
    return *events ? 0 : refuse(request, err, NOT_FOUND, "there is no operation %s", id);
}

static int stream_operation(struct request *request, struct error *err)
{
    AUTO_UNWATCH struct bus_watch *watch =
        bus_watch(OPERATION_FINISHED, request_parameter(request, "operation_id"));
    AUTO_ROWS struct operation_event_row *events = NULL;
    int64_t last_sent = 0, keep_alive_at = 0;

    TRY(sse_last_id(request, &last_sent, err));
    TRY(load_events(request, &events, err));
    sse_begin(request, 200);
    for (;;) {
        for (size_t i = 0; i < db_row_count(events); i++) {
            if (events[i].sequence <= last_sent)
                continue;
            last_sent = events[i].sequence;
            TRY(send_event(request, &events[i], err));
        }
        if (events->has_ended)
            break;
        TRY(wait_for_change(request, watch, BUSY_POLL_MS, &keep_alive_at, err));
        TRY(load_events(request, &events, err));
    }
    http_end(request->http);
    return 0;
}

int operation_events_get(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct operation_event_row *events = NULL;
    int64_t after = 0;

    if (request_accepts_events(request))
        return stream_operation(request, err);
    TRY(page_read(request, &page, err));
    TRY(load_events(request, &events, err));
    text_to_integer(page.after, 0, LAST_SEQUENCE, &after);
    for (size_t i = 0; i < db_row_count(events); i++)
        if (events[i].sequence > after)
            TRY(page_append(&page, DECIMAL(events[i].sequence), json_incref(events[i].item), err));
    return page_reply(&page);
}

/*
 * Sends the new events of the operations from queue position `*first` on, and moves that position
 * past those that have ended. `sent` maps the id of each other one to the last sequence number that
 * was sent. `is_busy` tells whether any is unfinished.
 */
static int send_new_events(struct request *request, int64_t *first, json_t *sent, bool *is_busy,
                           struct error *err)
{
    AUTO_ROWS struct operation_event_row *events = NULL;
    int64_t oldest_unfinished = INT64_MAX, newest = *first - 1;

    TRY(db_operation_list_sandbox_events(
        request->org_id.text, request_parameter(request, "sandbox_id"), *first, &events, err));
    for (size_t i = 0; i < db_row_count(events); i++) {
        const struct operation_event_row *event = &events[i];

        newest = MAX(newest, event->position);
        if (!event->has_ended)
            oldest_unfinished = MIN(oldest_unfinished, event->position);
        if (event->sequence <= json_get_integer(sent, event->operation_id))
            continue;
        json_object_set_new(sent, event->operation_id, json_integer(event->sequence));
        TRY(send_event(request, event, err));
    }
    *first = MIN(oldest_unfinished, newest + 1);
    for (size_t i = 0; i < db_row_count(events); i++)
        if (events[i].position < *first)
            json_object_del(sent, events[i].operation_id);
    *is_busy = oldest_unfinished != INT64_MAX;
    return 0;
}

int sandbox_lifecycle_events_stream(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "sandbox_id");
    AUTO_UNWATCH struct bus_watch *watch = bus_watch(SANDBOX_REQUESTED, id);
    json_auto_t *sent = json_object();
    int64_t first, keep_alive_at = deadline_in(SSE_KEEPALIVE_INTERVAL);

    TRY(sandbox_check_owner(request, err));
    TRY(db_operation_find_open_position(id, &first, err));
    sse_begin(request, 200);
    TRY(sse_keep_alive(request, err));
    for (;;) {
        bool is_deleted = sandbox_check_owner(request, err) < 0 && request->refusal == NOT_FOUND;
        bool is_busy;

        TRY(send_new_events(request, &first, sent, &is_busy, err));
        if (is_deleted && !is_busy)
            break;
        TRY(wait_for_change(request, watch, is_busy ? BUSY_POLL_MS : IDLE_POLL_MS, &keep_alive_at,
                            err));
    }
    http_end(request->http);
    return 0;
}
