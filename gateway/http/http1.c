#include "gateway/http/http1.h"

#include <string.h>

#include "gateway/flow/audit.h"
#include "gateway/http/forward_proxy.h"
#include "gateway/http/request.h"
#include "gateway/http/strict_http.h"
#include "gateway/secrets/credentials.h"
#include "gateway/secrets/response_filter.h"
#include "gateway/secrets/websocket_redact.h"
#include "gateway/upstream/upstream.h"
#include "lib/alloc.h"
#include "lib/text.h"

/* How long the guest may take to finish sending a request that has already been answered. */
#define UPLOAD_TIMEOUT SECONDS(10)

/* What lasts from one request to the next. */
struct connection {
    struct flow *flow;
    struct redactor secrets;
    const struct proxy *forward_proxy; /* if `flow->upstream` leads only as far as that */
};

/* One request and its response. */
struct exchange {
    struct flow *flow;
    struct connection *connection;
    struct http_message request, response;
    struct response_filter filter;
    bool wants_websocket;
    bool reuses_connection;
    struct fiber *uploader;
    bool uploading;              /* part of the request has not been sent yet */
    struct error upload_failure; /* caused by the guest; its code is 0 if there is none */
};

static void exchange_done(struct exchange *exchange)
{
    fiber_stop(exchange->uploader);
    http_message_done(&exchange->request);
    http_message_done(&exchange->response);
    response_filter_done(&exchange->filter);
}

/* Reads the head of the next request, and checks it against the policy. */
static int read_request(struct exchange *exchange, struct error *err)
{
    struct http_message *request = &exchange->request;
    struct flow *flow = exchange->flow;

    TRY(strict_http_read_head(request, err));
    TRY(request_check(flow, request, err));

    /* Only WebSocket upgrades pass. Another protocol could carry requests that are not checked. */
    exchange->wants_websocket =
        request->upgrade && request->complete &&
        strcasecmp(http_message_header(request, "Upgrade") ?: "", "websocket") == 0;
    if (exchange->wants_websocket) {
        http_message_set_header(request, "Upgrade", "websocket");
        http_message_set_header(request, "Connection", "Upgrade");
    } else {
        http_message_set_header(request, "Upgrade", NULL);
        http_message_set_header(request, "Connection",
                                request->keep_alive ? "keep-alive" : "close");
    }
    return 0;
}

/* Returns false if the origin has closed the connection, or sent something unrequested. */
static bool is_reusable(struct stream *upstream)
{
    if (upstream->input.length > 0)
        return false;
    if (socket_is_idle(upstream->fd))
        return true;
    /* What has arrived may be only the session tickets that follow a handshake. */
    upstream->deadline = now_ms();
    return stream_read_more(upstream, &(struct error){0}) == -ETIMEDOUT;
}

static int connect_to_origin(struct exchange *exchange, struct error *err)
{
    struct connection *connection = exchange->connection;
    struct flow *flow = exchange->flow;
    bool is_secure = flow->facts.content == CONTENT_HTTPS;

    if (flow->upstream &&
        (!is_reusable(flow->upstream) || (connection->forward_proxy && exchange->wants_websocket)))
        release_stream(&flow->upstream);
    exchange->reuses_connection = flow->upstream && flow->bytes_received > 0;
    if (!flow->upstream) {
        connection->forward_proxy =
            is_secure || exchange->wants_websocket ? NULL : upstream_forward_proxy(flow);
        TRY(connection->forward_proxy ? upstream_connect_to_forward_proxy(flow, err)
                                      : upstream_connect(flow, err));
    }
    return is_secure && !flow->upstream_is_verified ? upstream_start_tls(flow, "", err) : 0;
}

static int add_credentials(struct exchange *exchange, struct error *err)
{
    struct connection *connection = exchange->connection;
    struct http_message *request = &exchange->request;
    struct flow *flow = exchange->flow;

    if (flow->facts.content == CONTENT_HTTPS) {
        credentials_wait(flow);
        TRY(credentials_apply(flow, request, &connection->secrets, err));
    } else if (connection->forward_proxy) {
        TRY(forward_proxy_prepare(flow, connection->forward_proxy, request, &connection->secrets,
                                  err));
    }
    response_filter_init(&exchange->filter, flow->sandbox, &connection->secrets, request);
    return 0;
}

static int flush(struct flow *flow, struct buffer *out, struct stream *to, struct error *err)
{
    TRY(flow_write(flow, to, buffer_bytes(out), err));
    buffer_consume(out, out->length);
    return 0;
}

/* Writes `out`, followed by as much of the request's body as has been read. */
static int forward_request(struct exchange *exchange, struct buffer *out, struct error *err)
{
    struct http_message *request = &exchange->request;

    strict_http_write_body(&request->body, request->chunked, request->complete, out);
    return flush(exchange->flow, out, exchange->flow->upstream, err);
}

/*
 * Returns whether the guest may still be waiting for the response. If it has closed its side,
 * passes that on, and leaves it to the origin whether to answer.
 */
static bool check_guest(const struct flow *flow)
{
    if (poll(&(struct pollfd){flow->guest->fd, POLLRDHUP}, 1, 0) > 0)
        shutdown(flow->upstream->fd, SHUT_WR);
    return !socket_is_dead(flow->guest->fd);
}

/*
 * Forwards the request's body. It has its own fiber, because the response may begin before the
 * request has ended.
 */
static void upload(void *argument)
{
    struct exchange *exchange = argument;
    struct http_message *request = &exchange->request;
    struct flow *flow = exchange->flow;
    AUTO_BUFFER struct buffer out = {0};
    struct error err;

    while (!request->complete) {
        if (http_message_read_body(request, &err) < 0) {
            /* A request that ends too early is a bad request. */
            if (err.code == ECONNRESET)
                err.code = EBADMSG;
            exchange->upload_failure = err;
            shutdown(flow->upstream->fd, SHUT_RDWR);
            return;
        }
        if (forward_request(exchange, &out, &err) < 0)
            return;
    }
    exchange->uploading = false;

    /*
     * The other fiber began to wait for the response without a deadline, so it cannot notice that
     * the guest has disconnected. Check that here.
     */
    while (!exchange->response.head_complete && fiber_sleep(GUEST_CHECK_INTERVAL) == 0)
        if (!check_guest(flow))
            shutdown(flow->upstream->fd, SHUT_RDWR);
}

static int send_request(struct exchange *exchange, struct error *err)
{
    struct flow *flow = exchange->flow;
    AUTO_BUFFER struct buffer out = {0};

    audit_begin(flow);
    strict_http_write_head(&exchange->request, &out);
    flow->upstream->deadline = NO_DEADLINE;
    TRY(forward_request(exchange, &out, err));
    exchange->uploading = !exchange->request.complete;
    if (exchange->uploading)
        exchange->uploader = fiber_start(upload, exchange);
    return 0;
}

/* Reads the response's head, or else more of its body. Waits as long as the guest is connected. */
static int read_from_origin(struct exchange *exchange, struct error *err)
{
    struct http_message *response = &exchange->response;
    int result;

    do {
        /* The deadline would also apply to the uploader, which writes to the same stream. */
        response->from->deadline =
            exchange->uploading ? NO_DEADLINE : deadline_in(GUEST_CHECK_INTERVAL);
        result = response->head_complete ? http_message_read_body(response, err)
                                         : strict_http_read_head(response, err);
    } while (result == -ETIMEDOUT && check_guest(exchange->flow));
    if (exchange->upload_failure.code) {
        *err = exchange->upload_failure;
        return failed(err);
    }
    if (result == -EBADMSG)
        err->code = EPROTO;
    if (result < 0 && exchange->connection->forward_proxy)
        return upstream_blame_proxy(exchange->flow, err);
    return result < 0 ? fail_context(err, "the origin") : 0;
}

static int check_response(struct exchange *exchange, struct error *err)
{
    struct http_message *response = &exchange->response;

    if (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS && !exchange->wants_websocket)
        return fail(err, EPROTO, "the origin switched protocols without being asked to");
    if (exchange->connection->forward_proxy)
        TRY(forward_proxy_check(exchange->flow, response, err));
    return response_filter_head(&exchange->filter, response, err);
}

/* Makes the head say how the filtered body ends. Returns whether it is to be sent in chunks. */
static bool choose_framing(struct exchange *exchange)
{
    struct http_message *request = &exchange->request, *response = &exchange->response;

    if (!exchange->filter.changes_length)
        return response->chunked;
    http_message_set_header(response, "Transfer-Encoding", NULL);
    if (http_message_header(response, "Content-Length") || request->method == HTTP_HEAD ||
        response->status == HTTP_STATUS_NO_CONTENT || response->status == HTTP_STATUS_NOT_MODIFIED)
        return false;
    if (request->minor_version > 0 && response->minor_version > 0) {
        http_message_set_header(response, "Transfer-Encoding", "chunked");
        return true;
    }
    http_message_set_header(response, "Connection", "close");
    request->keep_alive = false;
    return false;
}

/* Splices the rest of a large body to the guest, if possible. Sets `*spliced` to whether it did. */
static int splice_rest(struct flow *flow, const struct http_message *response, bool *spliced,
                       struct error *err)
{
    uint64_t remaining = http_message_unread_length(response);

    *spliced = false;
    if (remaining < MIN_SPLICE_LENGTH)
        return 0;
    TRY(relay_splice(flow, flow->upstream, flow->guest, &remaining, spliced, err));
    return *spliced && remaining > 0 ? fail(err, ECONNRESET, "the body was cut short") : 0;
}

/* Writes `out`, and then the whole body. */
static int forward_body(struct exchange *exchange, bool chunked, struct buffer *out,
                        struct error *err)
{
    struct http_message *response = &exchange->response;
    struct response_filter *filter = &exchange->filter;
    struct flow *flow = exchange->flow;
    AUTO_BUFFER struct buffer part = {0};

    for (bool spliced = false; !spliced;) {
        TRY(response_filter_body(filter, &response->body, response->complete, &part, err));

        bool may_have_more = part.length > 0 && response_filter_is_decoding(filter);
        flow->response_started = true;
        strict_http_write_body(&part, chunked, filter->finished, out);
        TRY(flush(flow, out, flow->guest, err));
        if (filter->finished)
            break;
        /* A little input may decompress to a great deal, so let other fibers run. */
        if (may_have_more && fiber_sleep(0) < 0)
            return flow_fail_canceled(err);
        if (!response_filter_is_active(filter))
            TRY(splice_rest(flow, response, &spliced, err));
        if (!may_have_more && !spliced)
            TRY(read_from_origin(exchange, err));
    }
    return 0;
}

static int forward_response(struct exchange *exchange, struct error *err)
{
    struct http_message *response = &exchange->response;
    struct flow *flow = exchange->flow;
    AUTO_BUFFER struct buffer out = {0};

    http_message_done(response);
    strict_http_init_response(response, flow->upstream, exchange->request.method == HTTP_HEAD);
    if (read_from_origin(exchange, err) < 0) {
        /*
         * If the origin closed a reused connection, close the guest's too instead of sending 502.
         * Clients retry by themselves in that case.
         */
        flow->response_started = exchange->reuses_connection && err->code == ECONNRESET;
        return failed(err);
    }
    TRY(check_response(exchange, err));

    bool chunked = choose_framing(exchange);
    strict_http_write_head(response, &out);
    /* A secret with a colon in it could also be echoed as a header's name and value. */
    redact_whole(&exchange->filter.redactor, &out);
    if (response->status < HTTP_STATUS_OK)
        return flush(flow, &out, flow->guest, err);
    return forward_body(exchange, chunked, &out, err);
}

/* Serves one request. Sets `*keep_alive` to whether the connection can be used for another. */
static int serve_request(struct connection *connection, bool *keep_alive, struct error *err)
{
    struct flow *flow = connection->flow;
    AUTO(exchange_done) struct exchange exchange = {flow, connection};
    const struct http_message *response = &exchange.response;

    *keep_alive = false;
    strict_http_init_request(&exchange.request, flow->guest);
    if (read_request(&exchange, err) < 0) {
        if (err->code == EBADMSG)
            flow_deny(flow, err->message, &(struct error){0});
        return failed(err);
    }
    TRY(connect_to_origin(&exchange, err));
    TRY(add_credentials(&exchange, err));
    TRY(send_request(&exchange, err));
    do {
        TRY(forward_response(&exchange, err));
        if (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS)
            return relay_run(
                flow, response_filter_is_active(&exchange.filter) ? websocket_redact : relay_copy,
                &exchange.filter.redactor, err);
    } while (response->status < HTTP_STATUS_OK);

    if (!exchange.request.keep_alive || !response->keep_alive)
        return 0;
    if (exchange.uploading)
        fiber_await(exchange.uploader, deadline_in(UPLOAD_TIMEOUT));
    *keep_alive = !exchange.uploading;
    return 0;
}

static void connection_done(struct connection *connection)
{
    redactor_done(&connection->secrets);
}

int http1_serve(struct flow *flow, struct error *err)
{
    AUTO(connection_done) struct connection connection = {flow};
    struct stream *guest = flow->guest;

    guest->deadline = NO_DEADLINE;
    for (bool keep_alive = true; keep_alive;) {
        flow->response_started = false;
        if (guest->input.length == 0 && stream_read_more(guest, err) < 0)
            return flow->canceled ? flow_fail_canceled(err) : 0;
        TRY(serve_request(&connection, &keep_alive, err));
    }
    return 0;
}

static const char *reason_phrase(int status)
{
    if (status == HTTP_STATUS_BAD_REQUEST)
        return "Bad Request";
    return status == HTTP_STATUS_FORBIDDEN ? "Forbidden" : "Bad Gateway";
}

int http1_send_error(struct flow *flow, const struct error *reason, struct error *err)
{
    int status = request_error_status(flow, reason);
    AUTO_FREE char *body = request_error_text(flow, reason);
    AUTO_FREE char *reply = xasprintf("HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\n"
                                      "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                                      status, reason_phrase(status), strlen(body), body);

    return stream_write(flow->guest, reply, strlen(reply), err);
}
