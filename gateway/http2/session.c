#include "gateway/http2/session.h"

#include <sys/param.h>

#include "gateway/http/strict_http.h"
#include "gateway/http2/exchange.h"
#include "lib/alloc.h"

#define MAX_STREAMS 256
/* Until the origin has given its own limit. RFC 9113 recommends that none be lower. */
#define INITIAL_MAX_STREAMS 100
#define MAX_PENDING_PINGS 16
/* This is not what limits memory, and is so large that one stalled stream never blocks another. */
#define CONNECTION_WINDOW MIB(1024)

static bool is_guest(const struct http2_peer *peer)
{
    return peer == &peer->connection->guest;
}

/*
 * Returns the last of the guest's streams that the origin will serve. Streams are opened in the
 * same order on both sides. Refusing the others with resets instead would make curl 7 fail some of
 * them.
 */
static int32_t last_served_stream(const struct http2_connection *connection, int32_t last_at_origin)
{
    int32_t last = nghttp2_session_get_last_proc_stream_id(connection->guest.session);
    const struct http2_exchange *exchange;

    LIST_FOREACH (exchange, &connection->exchanges, link)
        if (exchange->request.id && exchange->response.id > last_at_origin)
            last = MIN(last, MAX(exchange->request.id - 2, 0));
    return last;
}

/*
 * Tells the guest to send later streams on a new connection. `reason` is the origin's own GOAWAY,
 * or NULL.
 */
static void send_goaway(struct http2_connection *connection, const nghttp2_goaway *reason)
{
    static const nghttp2_goaway no_reason = {.last_stream_id = INT32_MAX};
    AUTO_BUFFER struct buffer masked = {0};

    if (connection->sent_goaway)
        return;
    connection->sent_goaway = true;
    reason = reason ?: &no_reason;
    buffer_append(&masked, reason->opaque_data, reason->opaque_data_len);
    redact_whole(&connection->secrets, &masked);
    nghttp2_submit_goaway(connection->guest.session, NGHTTP2_FLAG_NONE,
                          last_served_stream(connection, reason->last_stream_id),
                          reason->error_code, (const uint8_t *)masked.data, masked.length);
}

/* A client that knows the origin's limit can open another connection instead of waiting. */
static void pass_on_stream_limit(struct http2_connection *connection)
{
    nghttp2_settings_entry limit = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS};

    limit.value =
        MIN(nghttp2_session_get_remote_settings(connection->origin.session, limit.settings_id),
            MAX_STREAMS);
    if (connection->settings_pending || limit.value == connection->max_streams)
        return;
    connection->max_streams = limit.value;
    connection->settings_pending = true;
    nghttp2_submit_settings(connection->guest.session, NGHTTP2_FLAG_NONE, &limit, 1);
}

/* The guest's pings are answered by the origin, because clients use them to tell if it is alive. */
static void handle_ping(struct http2_peer *peer, const nghttp2_ping *ping)
{
    struct http2_connection *connection = peer->connection;
    bool is_answer = ping->hd.flags & NGHTTP2_FLAG_ACK;

    if (is_answer && !is_guest(peer) && connection->pending_pings > 0) {
        connection->pending_pings--;
        nghttp2_submit_ping(peer->other->session, NGHTTP2_FLAG_ACK, ping->opaque_data);
    } else if (!is_answer && is_guest(peer) && !peer->other->ended &&
               connection->pending_pings < MAX_PENDING_PINGS) {
        connection->pending_pings++;
        nghttp2_submit_ping(peer->other->session, NGHTTP2_FLAG_NONE, ping->opaque_data);
    } else if (!is_answer) {
        nghttp2_submit_ping(peer->session, NGHTTP2_FLAG_ACK, ping->opaque_data);
    }
}

static void handle_connection_frame(struct http2_peer *peer, const nghttp2_frame *frame)
{
    if (frame->hd.type == NGHTTP2_PING) {
        handle_ping(peer, &frame->ping);
    } else if (frame->hd.type == NGHTTP2_GOAWAY && !is_guest(peer)) {
        send_goaway(peer->connection, &frame->goaway);
    } else if (frame->hd.type == NGHTTP2_SETTINGS) {
        if (is_guest(peer) && frame->hd.flags & NGHTTP2_FLAG_ACK)
            peer->connection->settings_pending = false;
        pass_on_stream_limit(peer->connection);
    }
}

static int on_begin_headers(nghttp2_session *session UNUSED, const nghttp2_frame *frame,
                            void *argument)
{
    struct http2_peer *peer = argument;

    if (is_guest(peer) && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        exchange_start(peer->connection, frame->hd.stream_id);
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length UNUSED, const uint8_t *value, size_t value_length UNUSED,
                     uint8_t flags UNUSED, void *peer UNUSED)
{
    struct http2_leg *leg = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

    if (!leg || frame->hd.type != NGHTTP2_HEADERS ||
        exchange_add_field(leg, (const char *)name, (const char *)value))
        return 0;
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_data(nghttp2_session *session, uint8_t flags UNUSED, int32_t id, const uint8_t *data,
                   size_t length, void *peer UNUSED)
{
    struct http2_leg *leg = nghttp2_session_get_stream_user_data(session, id);

    nghttp2_session_consume_connection(session, length);
    if (leg)
        exchange_add_data(leg, (struct bytes){data, length});
    return 0;
}

static bool is_part_of_message(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct http2_leg *leg = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    bool ends_stream = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;

    if (frame->hd.stream_id == 0)
        handle_connection_frame(argument, frame);
    if (!leg || !is_part_of_message(frame))
        return 0;
    if (frame->hd.type == NGHTTP2_HEADERS)
        exchange_end_fields(leg, ends_stream);
    if (ends_stream)
        exchange_end_message(leg);
    return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct http2_leg *leg = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    struct http2_peer *peer = argument;

    if (!leg || !is_part_of_message(frame))
        return 0;
    leg->exchange->is_sent |= !is_guest(peer);
    if (!is_guest(peer) || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    leg->exchange->is_answered = true;
    exchange_stop_unread_request(leg->exchange);
    /* The guest has been told why, and its next connection may do better. */
    if (peer->connection->connect_failure)
        send_goaway(peer->connection, NULL);
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t error_code,
                            void *peer UNUSED)
{
    struct http2_leg *leg = nghttp2_session_get_stream_user_data(session, id);

    if (leg)
        exchange_close_leg(leg, error_code);
    return 0;
}

static const nghttp2_session_callbacks *get_callbacks(void)
{
    static nghttp2_session_callbacks *callbacks;

    if (callbacks)
        return callbacks;
    nghttp2_session_callbacks_new(&callbacks);
    check_allocation(callbacks);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    return callbacks;
}

/* nghttp2's defaults limit header tables to 4 KiB, and the rates of resets, pings and settings. */
static const nghttp2_option *get_options(void)
{
    static nghttp2_option *options;

    if (options)
        return options;
    nghttp2_option_new(&options);
    check_allocation(options);
    nghttp2_option_set_no_auto_window_update(options, true);
    nghttp2_option_set_no_auto_ping_ack(options, true);
    nghttp2_option_set_no_closed_streams(options, true);
    /* A head gains the credentials, and nghttp2 counts an overhead for each field. */
    nghttp2_option_set_max_send_header_block_length(options, 4 * MAX_HEAD_LENGTH);
    /* Real servers send such values, and browsers accept them. */
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, true);
    return options;
}

static void send_settings(nghttp2_session *session, nghttp2_settings_entry own)
{
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, MAX_HEAD_LENGTH}, own};

    nghttp2_submit_settings(check_allocation(session), NGHTTP2_FLAG_NONE, settings,
                            COUNT(settings));
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW);
}

void sessions_open(struct http2_connection *connection)
{
    struct http2_peer *guest = &connection->guest, *origin = &connection->origin;

    *guest = (struct http2_peer){connection, origin, connection->flow->guest};
    *origin = (struct http2_peer){connection, guest, connection->flow->upstream,
                                  .ended = connection->connect_failure != NULL};
    nghttp2_session_server_new2(&guest->session, get_callbacks(), guest, get_options());
    nghttp2_session_client_new2(&origin->session, get_callbacks(), origin, get_options());
    send_settings(guest->session, (nghttp2_settings_entry){NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
                                                           INITIAL_MAX_STREAMS});
    connection->max_streams = INITIAL_MAX_STREAMS;
    connection->settings_pending = true;
    send_settings(origin->session, (nghttp2_settings_entry){NGHTTP2_SETTINGS_ENABLE_PUSH, false});
}

void sessions_close(struct http2_connection *connection)
{
    struct http2_exchange *next = LIST_FIRST(&connection->exchanges);

    for (struct http2_exchange *exchange; (exchange = next);) {
        next = LIST_NEXT(exchange, link);
        exchange_free(exchange);
    }
    nghttp2_session_del(connection->guest.session);
    nghttp2_session_del(connection->origin.session);
    redactor_done(&connection->secrets);
}

void sessions_end_origin(struct http2_connection *connection)
{
    struct http2_exchange *next = LIST_FIRST(&connection->exchanges);

    connection->origin.ended = true;
    for (struct http2_exchange *exchange; (exchange = next);) {
        next = LIST_NEXT(exchange, link);
        if (exchange->response.id)
            exchange_close_leg(&exchange->response, NGHTTP2_INTERNAL_ERROR);
    }
    send_goaway(connection, NULL);
}
