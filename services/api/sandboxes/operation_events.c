#include "services/api/sandboxes/operation_events.h"

#include <sys/param.h>

#include "bus/bus.h"
#include "services/api/http/paging.h"
#include "services/api/http/sse.h"
#include "services/api/sandboxes/sandboxes.h"

#define LAST_SEQUENCE 3
#define BUSY_POLL_MS 100
/* In case the event that tells of a new operation is lost. */
#define IDLE_POLL_MS 2000

#define SELECT_MILESTONES \
    "SELECT id, position, sequence, sequence AS key, completed_at IS NOT NULL ended, type," \
    "  json_build_object('operation_id', id, 'sequence', sequence, 'event_type', type, " \
    "'created_at', at," \
    "    'event', json_strip_nulls(json_build_object('kind', kind, 'sandbox_id', sandbox_id," \
    "      'error_code', CASE sequence WHEN 3 THEN error_code END," \
    "      'message', CASE sequence WHEN 3 THEN error END," \
    "      'result', CASE sequence WHEN 3 THEN result END))) item" \
    " FROM operations, LATERAL (VALUES (1, 'operation.created', created_at)," \
    "  (2, 'operation.claimed', started_at)," \
    "  (3, 'operation.' || replace(state, 'succeeded', 'completed'), completed_at))" \
    "  milestone (sequence, type, at) WHERE at IS NOT NULL AND org_id = $1"

static int send_row(struct request *request, const PGresult *rows, int row, struct error *err)
{
    return sse_send(request, untyped_text(rows, row, "type"),
                    untyped_integer(rows, row, "sequence"), untyped_json(rows, row, "item"), err);
}

/* Waits to look again, and keeps the stream alive meanwhile. */
static int await_news(struct request *request, struct bus_watch *watch, int64_t milliseconds,
                      int64_t *quiet_until, struct error *err)
{
    if (bus_watch_next(watch, deadline_in(milliseconds), NULL) == -ECANCELED)
        return fail(err, ECANCELED, "the client has gone");
    if (now_ms() < *quiet_until)
        return 0;
    *quiet_until = deadline_in(SSE_QUIET_MS);
    return sse_keep_alive(request, err);
}

static int load_operation(struct request *request, PGresult **rows, struct error *err)
{
    const char *id = request_parameter(request, "operation_id");
    int count = untyped_query(NULL, rows, err, SELECT_MILESTONES " AND id = $2 ORDER BY sequence",
                              request->org_id.text, id);

    return count ?: refuse(request, err, NOT_FOUND, "there is no operation %s", id);
}

static int stream_operation(struct request *request, struct error *err)
{
    AUTO_UNWATCH struct bus_watch *watch =
        bus_watch(OPERATION_FINISHED, request_parameter(request, "operation_id"));
    AUTO_RESULT PGresult *rows = NULL;
    int64_t after = 0, quiet_until = 0;

    TRY(sse_last_id(request, &after, err));
    TRY(load_operation(request, &rows, err));
    sse_begin(request, 200);
    for (;;) {
        for (int row = 0; row < PQntuples(rows); row++) {
            if (untyped_integer(rows, row, "sequence") <= after)
                continue;
            after = untyped_integer(rows, row, "sequence");
            TRY(send_row(request, rows, row, err));
        }
        if (untyped_boolean(rows, 0, "ended"))
            break;
        TRY(await_news(request, watch, BUSY_POLL_MS, &quiet_until, err));
        TRY(load_operation(request, &rows, err));
    }
    http_end(request->http);
    return 0;
}

int milestones_of_operation(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_RESULT PGresult *rows = NULL;
    int64_t after = 0;

    if (request_accepts_events(request))
        return stream_operation(request, err);
    TRY(page_read(request, &page, err));
    TRY(load_operation(request, &rows, err));
    text_to_integer(page.after, 0, LAST_SEQUENCE, &after);
    for (int row = 0; row < PQntuples(rows); row++)
        if (untyped_integer(rows, row, "sequence") > after)
            TRY(page_add(&page, untyped_text(rows, row, "key"), untyped_json(rows, row, "item"),
                         err));
    return page_reply(&page);
}

/* `sent` has the last sequence of each operation from the position `first` on. */
static int send_news(struct request *request, int64_t *first, json_t *sent, struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    int64_t oldest_open = INT64_MAX, newest = *first - 1;
    int count;

    TRY(count = untyped_query(
            NULL, &rows, err,
            SELECT_MILESTONES " AND sandbox_id = $2 AND position >= $3 ORDER BY at, sequence",
            request->org_id.text, request_parameter(request, "sandbox_id"), DECIMAL(*first)));
    for (int row = 0; row < count; row++) {
        int64_t sequence = untyped_integer(rows, row, "sequence"),
                position = untyped_integer(rows, row, "position");

        newest = MAX(newest, position);
        oldest_open =
            untyped_boolean(rows, row, "ended") ? oldest_open : MIN(oldest_open, position);
        if (sequence <= json_get_integer(sent, untyped_text(rows, row, "id")))
            continue;
        json_object_set_new(sent, untyped_text(rows, row, "id"), json_integer(sequence));
        TRY(send_row(request, rows, row, err));
    }
    *first = MIN(oldest_open, newest + 1);
    for (int row = 0; row < count; row++)
        if (untyped_integer(rows, row, "position") < *first)
            json_object_del(sent, untyped_text(rows, row, "id"));
    return oldest_open != INT64_MAX;
}

/* From the operations that are under way, until the sandbox is gone. */
int milestones_of_sandbox(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "sandbox_id");
    AUTO_UNWATCH struct bus_watch *watch = bus_watch(SANDBOX_REQUESTED, id);
    json_auto_t *sent = json_object();
    AUTO_RESULT PGresult *row = NULL;
    int64_t quiet_until = deadline_in(SSE_QUIET_MS);

    TRY(sandbox_check_owner(request, err));
    TRY(untyped_query(
        NULL, &row, err,
        "SELECT coalesce(min(position) FILTER (WHERE completed_at IS NULL), max(position) "
        "+ 1) first"
        " FROM operations WHERE sandbox_id = $1",
        id));
    sse_begin(request, 200);
    TRY(sse_keep_alive(request, err));
    for (int64_t first = untyped_integer(row, 0, "first");;) {
        int is_there = sandbox_check_owner(request, err) == 0 || request->refusal != NOT_FOUND,
            is_busy;

        TRY(is_busy = send_news(request, &first, sent, err));
        if (!is_there && !is_busy)
            break;
        TRY(await_news(request, watch, is_busy ? BUSY_POLL_MS : IDLE_POLL_MS, &quiet_until, err));
    }
    http_end(request->http);
    return 0;
}
