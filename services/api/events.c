#include "services/api/events.h"

#include <string.h>

#include "bus/history.h"
#include "lib/fiber.h"
#include "services/api/input.h"
#include "services/api/sse.h"

#define LONGEST_FILTER 128

struct filter {
    const char *sandbox_id, *type;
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
           (!filter->sandbox_id || concerns(view, filter->sandbox_id));
}

static int relay(struct request *request, struct history *history, const struct filter *filter,
                 bool follow, struct error *err)
{
    AUTO_EVENT struct bus_event *event = NULL;
    int64_t quiet_until = 0;

    while (follow || !history_caught_up(history)) {
        int64_t sequence = history_next(history, &event, err);

        if (sequence < 0)
            return failed(err);
        if (fiber_sleep(0) < 0)
            return fail(err, ECANCELED, "the client has gone");
        if (sequence == 0 && !follow)
            break;

        json_auto_t *view = sequence && text_equal(event->envelope->org_id, request->org_id.text)
                                ? event_view(event)
                                : NULL;
        if (view && passes(filter, view))
            TRY(sse_send(request, json_get_text(view, "type"), sequence, json_incref(view), err));
        else if (now_ms() >= quiet_until)
            TRY(sse_keep_alive(request, err));
        else
            continue;
        quiet_until = deadline_in(SSE_QUIET_MS);
    }
    http_end(request->http);
    return 0;
}

int events_stream(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    AUTO_HISTORY struct history *history = NULL;
    struct filter filter = {0};
    int64_t after = HISTORY_NOW;
    bool follow = true;

    TRY(input_text(&query, "sandbox_id", MAY, LONGEST_FILTER, &filter.sandbox_id, err));
    TRY(input_text(&query, "type", MAY, LONGEST_FILTER, &filter.type, err));
    TRY(input_boolean(&query, "follow", &follow, err));
    TRY(sse_last_id(request, &after, err));
    if (history_open(&history, after, err) < 0)
        return err->code == EBUSY ? refuse(request, err, RATE_LIMITED, "%s", err->message)
                                  : failed(err);
    sse_begin(request, 200);
    TRY(sse_keep_alive(request, err));
    return relay(request, history, &filter, follow, err);
}
