#include "gateway/http2/leg.h"

#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"

#define MAX_PSEUDO_HEADERS 4
#define LARGE_FRAME KIB(4)
/*
 * Windows are what limits memory. A stream's starts small, and grows while its data is being read,
 * because a distant origin needs a large one.
 */
#define WINDOW_GROWTH_FACTOR 4
#define MAX_WINDOW MIB(4)
#define MAX_WINDOW_GROWTH MIB(64) /* for one sandbox */

struct field_list {
    nghttp2_nv *items;
    size_t count;
};

static void field_list_done(struct field_list *list)
{
    free(list->items);
}

static struct field_list field_list_new(const struct http_message *message)
{
    return (struct field_list){
        xreallocarray(NULL, message->headers.count + MAX_PSEUDO_HEADERS, sizeof(nghttp2_nv))};
}

/* nghttp2 copies the field when it is submitted, and puts its name into lower case. */
static void add_field(struct field_list *list, const char *name, const char *value)
{
    list->items[list->count++] =
        (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

static void add_headers(struct field_list *list, const struct http_message *message)
{
    for (size_t i = 0; i < message->headers.count; i++) {
        const struct http_header *header = message->headers.items[i];

        if (strcasecmp(header->name, "host") != 0)
            add_field(list, header->name, header->value);
    }
}

static void clear_fields(struct http2_leg *leg)
{
    http_message_done(&leg->fields);
    leg->fields = (struct http_message){0};
    leg->fields_length = 0;
}

static struct sandbox *sandbox_of(const struct http2_leg *leg)
{
    return leg->peer->connection->flow->sandbox;
}

static void grow_window(struct http2_leg *leg)
{
    struct sandbox *sandbox = sandbox_of(leg);
    int64_t window = NGHTTP2_INITIAL_WINDOW_SIZE + leg->window_growth;
    int64_t growth = MIN(window * WINDOW_GROWTH_FACTOR, MAX_WINDOW) - window;

    if (growth == 0 || leg->passed_since_growth < window / 2 ||
        sandbox->window_growth + growth > MAX_WINDOW_GROWTH)
        return;
    sandbox->window_growth += growth;
    leg->window_growth += growth;
    leg->passed_since_growth = 0;
    nghttp2_session_set_local_window_size(leg->peer->session, NGHTTP2_FLAG_NONE, leg->id,
                                          (int32_t)(window + growth));
}

/* Called when `ready` is empty. Frees the buffers, because the stream may now be idle for long. */
static void reopen_window(struct http2_leg *leg)
{
    buffer_done(&leg->ready);
    if (leg->received.length == 0)
        buffer_done(&leg->received);
    if (leg->id && !leg->ended && leg->taken > 0) {
        nghttp2_session_consume_stream(leg->peer->session, leg->id, leg->taken);
        leg->passed_since_growth += (int64_t)leg->taken;
        grow_window(leg);
    }
    leg->taken = 0;
}

/* Fills `ready` from `received`. */
static int refill(struct http2_leg *leg, struct error *err)
{
    struct http2_exchange *exchange = leg->exchange;
    size_t received_length = leg->received.length;
    int result = 0;

    if (leg == &exchange->response) {
        result =
            response_filter_body(&exchange->filter, &leg->received, leg->ended, &leg->ready, err);
        leg->finished = exchange->filter.finished;
    } else {
        buffer_move(&leg->received, &leg->ready);
        leg->finished = leg->ended;
    }
    leg->taken += received_length - leg->received.length;
    return result;
}

/* Returns whether there were any. */
static bool send_trailers(struct http2_leg *leg, nghttp2_session *session, int32_t id)
{
    AUTO(field_list_done) struct field_list list = field_list_new(&leg->fields);

    add_headers(&list, &leg->fields);
    return list.count > 0 && nghttp2_submit_trailer(session, id, list.items, list.count) == 0;
}

static ssize_t read_body(nghttp2_session *session, int32_t id, uint8_t *out, size_t space,
                         uint32_t *flags, nghttp2_data_source *source UNUSED, void *peer UNUSED)
{
    const struct http2_leg *to = nghttp2_session_get_stream_user_data(session, id);

    /* The stream is about to be reset. */
    if (!to)
        return NGHTTP2_ERR_DEFERRED;

    struct http2_leg *leg = to->other;
    if (leg->ready.length == 0 && !leg->finished &&
        refill(leg, &leg->peer->connection->failure) < 0) {
        leg_discard(leg);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }

    size_t length = buffer_drain(&leg->ready, out, space);
    if (leg->ready.length == 0)
        reopen_window(leg);
    if (leg->ready.length > 0 || !leg->finished)
        return length > 0 ? (ssize_t)length : NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (send_trailers(leg, session, id))
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    return (ssize_t)length;
}

static const nghttp2_data_provider body = {.read_callback = read_body};

void leg_send_request(struct http2_leg *request, bool has_body)
{
    const struct http_message *head = &request->fields;
    struct http2_leg *response = request->other;
    AUTO(field_list_done) struct field_list list = field_list_new(head);
    int32_t id = 0;

    add_field(&list, ":method", request->exchange->method);
    add_field(&list, ":scheme", request->exchange->scheme);
    add_field(&list, ":authority", http_message_header(head, "host") ?: "");
    add_field(&list, ":path", head->target);
    add_headers(&list, head);
    if (!response->peer->ended)
        id = nghttp2_submit_request(response->peer->session, NULL, list.items, list.count,
                                    has_body ? &body : NULL, response);
    if (id > 0)
        response->id = id;
    else
        leg_send_reset(request, NGHTTP2_REFUSED_STREAM);
    clear_fields(request);
}

void leg_send_response(struct http2_leg *response, bool has_body)
{
    const struct http2_leg *to = response->other;
    AUTO(field_list_done) struct field_list list = field_list_new(&response->fields);
    const char *status = DECIMAL(response->fields.status);

    add_field(&list, ":status", status);
    add_headers(&list, &response->fields);
    if (response->fields.status < HTTP_STATUS_OK)
        nghttp2_submit_headers(to->peer->session, NGHTTP2_FLAG_NONE, to->id, NULL, list.items,
                               list.count, NULL);
    else
        nghttp2_submit_response(to->peer->session, to->id, list.items, list.count,
                                has_body ? &body : NULL);
    clear_fields(response);
}

void leg_queue(struct http2_leg *leg, struct bytes data)
{
    /* More of the same read is likely to follow a large frame, so avoid growing step by step. */
    if (leg->received.length == 0 && data.length >= LARGE_FRAME)
        buffer_reserve(&leg->received, NGHTTP2_INITIAL_WINDOW_SIZE);
    buffer_append(&leg->received, data.data, data.length);
    leg_resume(leg);
}

void leg_resume(struct http2_leg *leg)
{
    if (leg->other->id)
        nghttp2_session_resume_data(leg->other->peer->session, leg->other->id);
}

void leg_discard(struct http2_leg *leg)
{
    size_t unread = leg->taken + leg->received.length;

    if (leg->id && unread > 0)
        nghttp2_session_consume_stream(leg->peer->session, leg->id, unread);
    clear_fields(leg);
    buffer_done(&leg->received);
    buffer_done(&leg->ready);
    sandbox_of(leg)->window_growth -= leg->window_growth;
    leg->window_growth = 0;
    leg->taken = 0;
}

void leg_send_reset(const struct http2_leg *leg, uint32_t error_code)
{
    nghttp2_submit_rst_stream(leg->peer->session, NGHTTP2_FLAG_NONE, leg->id, error_code);
}

void leg_abandon(struct http2_leg *leg)
{
    if (!leg->id)
        return;
    nghttp2_session_set_stream_user_data(leg->peer->session, leg->id, NULL);
    leg_send_reset(leg, NGHTTP2_CANCEL);
    leg->id = 0;
}
