#include "services/api/events/events.h"

#include <string.h>
#include <sys/param.h>

#include "bus/history.h"
#include "db/operations.h"
#include "lib/async/fiber.h"
#include "services/api/events/event_feed.h"
#include "services/api/http/input.h"
#include "services/api/http/sse.h"

#define MAX_FILTER_LENGTH 128
/* How far apart the clocks of the database and the bus may be. */
#define CLOCK_SKEW_US (SECONDS(5) * 1000)

struct filter {
    const char *sandbox_id, *operation_id, *type;
    int64_t since_us, until_us; /* no event outside these can match; 0 for no bound */
};

struct event_stream {
    struct request *request;
    struct filter filter;
    bool follows;
    int64_t position; /* the sequence number of the last event that was sent or skipped */
    int64_t keep_alive_at;
};

static bool is_about_sandbox(const json_t *view, const char *sandbox_id)
{
    const json_t *body = json_object_get(view, "body");

    return text_equal(json_get_text(json_object_get(body, "spec") ?: body, "sandbox_id"),
                      sandbox_id);
}

/* The filter's type is a whole name such as sandbox.started, or only the part before the dot. */
static bool matches_filter(const struct filter *filter, const json_t *view)
{
    if (filter->type) {
        const char *rest = text_after(json_get_text(view, "type"), filter->type);

        if (!rest || (*rest && *rest != '.'))
            return false;
    }
    if (filter->operation_id && !text_equal(json_get_text(view, "trace"), filter->operation_id))
        return false;
    return !filter->sandbox_id || is_about_sandbox(view, filter->sandbox_id);
}

static int keep_alive_if_due(struct event_stream *stream, struct error *err)
{
    if (now_ms() < stream->keep_alive_at)
        return 0;
    if (!http_has_responded(stream->request->http)) {
        /* A client that is cut off before its first event resumes from here. */
        http_set_header(stream->request->http, "Last-Event-ID", DECIMAL(stream->position));
        sse_begin(stream->request, 200);
    }
    stream->keep_alive_at = deadline_in(SSE_KEEPALIVE_INTERVAL);
    return sse_keep_alive(stream->request, err);
}

/* `item` is from feed_item. */
static int send_if_wanted(struct event_stream *stream, const json_t *item, struct error *err)
{
    const json_t *view = json_object_get(item, "view");
    const char *text = json_get_text(item, "text");
    int64_t sequence = json_get_integer(item, "sequence");

    if (sequence <= stream->position)
        return 0;
    stream->position = sequence;
    if (!matches_filter(&stream->filter, view))
        return 0;
    stream->keep_alive_at = deadline_in(SSE_KEEPALIVE_INTERVAL);
    return sse_send_text(stream->request, json_get_text(view, "type"), sequence,
                         (struct bytes){text, strlen(text)}, err);
}

/*
 * Sends the stored events after the stream's position, using a reader of its own. Fails with
 * -ENOBUFS if that reader stalls; calling this again continues with a new one.
 */
static int replay(struct event_stream *stream, struct error *err)
{
    const struct filter *filter = &stream->filter;
    /* Until an event arrives, a timeout may just mean that there is none since `since_us`. */
    bool may_be_empty = stream->position == 0 && filter->since_us;
    AUTO_HISTORY struct history *history = NULL;
    AUTO_EVENT struct bus_event *event = NULL;

    TRY(history_open(&history, stream->position, filter->since_us, err));
    for (stream->position = history_position(history); !history_caught_up(history);
         stream->position = history_position(history)) {
        TRY(keep_alive_if_due(stream, err));

        int64_t sequence;
        TRY(history_next(history, &event, &sequence, err));
        if (fiber_sleep(0) < 0)
            return fail(err, ECANCELED, "the client has gone");
        /* The reader skips events that it cannot decode, and those may be the last ones. */
        if (sequence == 0 && !may_be_empty && !history_caught_up(history))
            return fail(err, ENOBUFS, "reading the event history timed out");
        if (!stream->follows &&
            (sequence == 0 || (filter->until_us && event->envelope->time_us > filter->until_us)))
            break;
        may_be_empty &= sequence == 0;
        if (sequence == 0 || !text_equal(event->envelope->org_id, stream->request->org_id.text))
            continue;

        json_auto_t *item = feed_item(event, sequence);
        TRY(send_if_wanted(stream, item, err));
    }
    return 0;
}

static int catch_up(struct event_stream *stream, struct error *err)
{
    if (stream->position == HISTORY_NOW)
        TRY(history_end(&stream->position, err));
    else
        TRY(replay(stream, err));
    return keep_alive_if_due(stream, err);
}

/* The subscription begins before the replay, so the two overlap and leave no gap. */
static int follow_feed(struct event_stream *stream, struct error *err)
{
    AUTO_SUBSCRIPTION struct subscription subscription = {0};

    TRY(feed_subscribe(&subscription, stream->request->org_id.text, err));
    TRY(catch_up(stream, err));
    for (;;) {
        json_auto_t *items = NULL;

        TRY(feed_take(&subscription, stream->keep_alive_at, &items, err));
        for (size_t i = 0; i < json_array_size(items); i++)
            TRY(send_if_wanted(stream, json_array_get(items, i), err));
        TRY(keep_alive_if_due(stream, err));
    }
}

/* Starts again from the stream's position whenever it falls behind or its reader stalls. */
static int run_stream(struct event_stream *stream, struct error *err)
{
    struct request *request = stream->request;
    int result;

    do
        result = stream->follows ? follow_feed(stream, err) : catch_up(stream, err);
    while (result == -ENOBUFS);
    /* A stream whose key has been revoked ends cleanly. */
    if (result < 0 && !(request->is_revoked && http_has_responded(request->http)))
        return result;
    http_end(request->http);
    return 0;
}

/* Lets a replay skip the parts of the history in which its sandbox or operation did not exist. */
static int narrow_time_span(struct request *request, struct filter *filter, struct error *err)
{
    const char *operation_id =
        id_is_valid(filter->operation_id, "op_") ? filter->operation_id : NULL;
    const char *sandbox_id = id_is_valid(filter->sandbox_id, "sbx_") ? filter->sandbox_id : NULL;
    AUTO_ROWS struct time_span_row *span = NULL;

    TRY(db_operation_find_time_span(request->org_id.text, operation_id, sandbox_id, &span, err));
    if (span) {
        filter->since_us = MAX(filter->since_us, span->start_us - CLOCK_SKEW_US);
        filter->until_us = span->end_us ? span->end_us + CLOCK_SKEW_US : 0;
    }
    return 0;
}

int events_stream(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    struct filter filter = {0};
    int64_t after = HISTORY_NOW, since_ms = 0;
    bool follow = true;
    struct error cause;

    TRY(input_text(&query, "sandbox_id", FIELD_OPTIONAL, MAX_FILTER_LENGTH, &filter.sandbox_id,
                   err));
    TRY(input_text(&query, "type", FIELD_OPTIONAL, MAX_FILTER_LENGTH, &filter.type, err));
    if (filter.type && event_check_type(filter.type, &cause) < 0)
        return input_refuse(&query, "type", err, "is wrong: %s", cause.message);
    TRY(input_boolean(&query, "follow", &follow, err));
    TRY(input_text(&query, "operation_id", FIELD_OPTIONAL, MAX_FILTER_LENGTH, &filter.operation_id,
                   err));
    TRY(input_duration(&query, "since", FIELD_OPTIONAL, &since_ms, err));
    if (since_ms) {
        filter.since_us = wall_us() - since_ms * 1000;
        after = 0;
    }
    TRY(sse_last_id(request, &after, err));
    if (after == 0)
        TRY(narrow_time_span(request, &filter, err));
    TRY(request_reserve(request, EVENT_STREAMS, 1, err));
    struct event_stream stream = {
        .request = request,
        .filter = filter,
        .follows = follow,
        .position = after,
    };
    return run_stream(&stream, err);
}
