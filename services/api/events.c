#include "services/api/events.h"

#include <string.h>
#include <sys/param.h>

#include "bus/history.h"
#include "lib/fiber.h"
#include "services/api/auth.h"
#include "services/api/input.h"
#include "services/api/sse.h"

#define LONGEST_FILTER 128
#define KEY_TRUSTED_MS SECONDS(1)
/* For the clocks of the database and the bus to differ by. */
#define SLACK "interval '5 seconds'"

struct filter {
    const char *sandbox_id, *operation_id, *type;
    int64_t since_us, until_us; /* nothing outside them can pass; 0 for no bound */
};

static bool concerns(const json_t *view, const char *sandbox_id)
{
    const json_t *body = json_object_get(view, "body");

    return text_equal(json_get_text(json_object_get(body, "spec") ?: body, "sandbox_id"),
                      sandbox_id);
}

/* A type is an event's whole name, or its entity alone. */
static bool passes(const struct filter *filter, const json_t *view)
{
    const char *rest = filter->type ? text_after(json_get_text(view, "type"), filter->type) : "";

    return rest && (!*rest || *rest == '.') &&
           (!filter->operation_id ||
            text_equal(json_get_text(view, "trace"), filter->operation_id)) &&
           (!filter->sandbox_id || concerns(view, filter->sandbox_id));
}

static int relay(struct request *request, struct history *history, const struct filter *filter,
                 bool follow, struct error *err)
{
    AUTO_EVENT struct bus_event *event = NULL;
    int64_t quiet_until = 0, trusted_until = deadline_in(KEY_TRUSTED_MS);

    while (follow || !history_caught_up(history)) {
        int64_t sequence = history_next(history, &event, err);

        if (sequence < 0)
            return failed(err);
        if (fiber_sleep(0) < 0)
            return fail(err, ECANCELED, "the client has gone");
        if (!follow &&
            (sequence == 0 || (filter->until_us && event->envelope->time_us > filter->until_us)))
            break;

        json_auto_t *view = sequence && text_equal(event->envelope->org_id, request->org_id.text)
                                ? event_view(event)
                                : NULL;
        bool is_wanted = view && passes(filter, view);

        if (!is_wanted && now_ms() < quiet_until)
            continue;
        if (now_ms() >= trusted_until) {
            if (auth_key_has_ended(request))
                break;
            trusted_until = deadline_in(KEY_TRUSTED_MS);
        }
        TRY(is_wanted
                ? sse_send(request, json_get_text(view, "type"), sequence, json_incref(view), err)
                : sse_keep_alive(request, err));
        quiet_until = deadline_in(SSE_QUIET_MS);
    }
    http_end(request->http);
    return 0;
}

/* Spares a replay the parts of the history in which its sandbox or operation did not exist. */
static int narrow(struct request *request, struct filter *filter, struct error *err)
{
    AUTO_ROWS PGresult *row = NULL;
    int found;

    TRY(found = db_query(
            NULL, &row, err,
            "SELECT (extract(epoch FROM created_at - " SLACK ") * 1e6)::bigint since_us,"
            "  (extract(epoch FROM completed_at + " SLACK ") * 1e6)::bigint until_us FROM ("
            "  SELECT created_at, completed_at FROM operations WHERE id = $2 AND org_id = $1"
            "  UNION ALL SELECT created_at, NULL FROM sandboxes WHERE id = $3 AND org_id = $1) "
            "known"
            " ORDER BY created_at DESC",
            request->org_id.text,
            id_is_valid(filter->operation_id, "op_") ? filter->operation_id : NULL,
            id_is_valid(filter->sandbox_id, "sbx_") ? filter->sandbox_id : NULL));
    if (found) {
        filter->since_us = MAX(filter->since_us, db_integer(row, 0, "since_us"));
        filter->until_us = db_integer(row, 0, "until_us");
    }
    return 0;
}

int events_stream(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    AUTO_HISTORY struct history *history = NULL;
    struct filter filter = {0};
    int64_t after = HISTORY_NOW, since_ms = 0;
    bool follow = true;

    TRY(input_text(&query, "sandbox_id", MAY, LONGEST_FILTER, &filter.sandbox_id, err));
    TRY(input_text(&query, "type", MAY, LONGEST_FILTER, &filter.type, err));
    TRY(input_boolean(&query, "follow", &follow, err));
    TRY(input_text(&query, "operation_id", MAY, LONGEST_FILTER, &filter.operation_id, err));
    TRY(input_duration(&query, "since", MAY, &since_ms, err));
    if (since_ms) {
        filter.since_us = wall_us() - since_ms * 1000;
        after = 0;
    }
    TRY(sse_last_id(request, &after, err));
    if (after == 0)
        TRY(narrow(request, &filter, err));
    TRY(request_hold(request, EVENT_STREAMS, 1, err));
    TRY(history_open(&history, after, filter.since_us, err));
    sse_begin(request, 200);
    TRY(sse_keep_alive(request, err));
    return relay(request, history, &filter, follow, err);
}
