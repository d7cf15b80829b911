#include "gateway/http/proxy.h"

#include <string.h>

#include "gateway/flow/audit.h"
#include "gateway/flow/upstream.h"
#include "gateway/http/credentials.h"
#include "gateway/http/strict_http.h"
#include "gateway/http/websocket_redact.h"
#include "lib/alloc.h"
#include "lib/text.h"

/* While the proxy waits for the origin, it checks this often whether the guest has disconnected. */
#define GUEST_CHECK_INTERVAL SECONDS(15)
/* How long the guest may take to finish sending a request that has already been answered. */
#define UPLOAD_TIMEOUT SECONDS(10)

/* One request and its response. */
struct exchange {
    struct flow *flow;
    struct redactor *redactor;
    struct http_message request, response;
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
}

static bool has_secrets(const struct exchange *exchange)
{
    return exchange->redactor->secrets.count > 0;
}

/* Copies the Host header into the flow's facts. An IP address there leaves `host` empty. */
static int read_host(struct flow *flow, const struct http_message *request, struct error *err)
{
    const char *value = http_message_header(request, "Host") ?: "";
    AUTO_FREE char *name = xstrndup(value, strcspn(value, ":"));
    int port = 0;

    flow->facts.host = (struct domain){0};
    if (http_message_count_headers(request, "Host") > 1 || !text_is_ascii(value) ||
        (*value && !ipv4_parse(name, &(uint32_t){0}) &&
         !domain_parse_with_port(value, &flow->facts.host, &port)))
        return fail(err, EBADMSG, "bad HTTP: there must be one Host, with a name in it");
    if (port && port != flow->port)
        return flow_deny(flow, "platform (Host has another port)", err);
    return 0;
}

/* Reads the head of the next request, and checks it against the policy. */
static int read_request(struct exchange *exchange, struct error *err)
{
    struct http_message *request = &exchange->request;
    struct flow *flow = exchange->flow;

    TRY(strict_http_read_head(request, err));
    /* Any other form of target contains a host name, which could differ from the checked one. */
    if (request->method == HTTP_CONNECT ||
        (*request->target != '/' && !text_equal(request->target, "*")))
        return fail(err, EBADMSG, "bad HTTP: the target must be a path; this is not a proxy");
    TRY(read_host(flow, request, err));
    TRY(flow_check_policy(flow, err));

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

/* Reuses the previous connection, unless the origin has closed it or sent something unrequested. */
static int connect_to_origin(struct exchange *exchange, struct error *err)
{
    struct flow *flow = exchange->flow;
    const char *server_name = flow->facts.server_name.text;

    if (flow->upstream && (flow->upstream->input.length > 0 || !socket_is_idle(flow->upstream->fd)))
        release_stream(&flow->upstream);
    exchange->reuses_connection = flow->upstream && flow->bytes_received > 0;
    if (!flow->upstream)
        TRY(upstream_connect(flow, err));
    if (flow->facts.content != CONTENT_HTTPS || flow->upstream->transport)
        return 0;
    return upstream_start_tls(
        flow, *server_name ? server_name : ipv4_format(flow->facts.address).text, err);
}

static int add_credentials(struct exchange *exchange, struct error *err)
{
    struct http_message *request = &exchange->request;

    TRY(credentials_apply(exchange->flow, request, exchange->redactor, err));
    if (!has_secrets(exchange))
        return 0;
    /* An echoed secret can be found only in a response that is complete and not compressed. */
    http_message_set_header(request, "Accept-Encoding", "identity");
    for (const char *const *name =
             TEXTS("Range", "If-Range", "Request-Range", "TE", "Sec-WebSocket-Extensions");
         *name; name++)
        http_message_set_header(request, *name, NULL);
    return 0;
}

/* Writes `out`, followed by as much of the body as has been read. */
static int forward(struct flow *flow, struct http_message *message, struct buffer *out,
                   struct stream *to, struct error *err)
{
    strict_http_write_body(message, out);
    TRY(flow_write(flow, to, buffer_bytes(out), err));
    buffer_consume(out, out->length);
    return 0;
}

static bool peer_has_closed(const struct stream *stream)
{
    return poll(&(struct pollfd){stream->fd, POLLRDHUP}, 1, 0) > 0;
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
        if (forward(flow, request, &out, flow->upstream, &err) < 0)
            return;
    }
    exchange->uploading = false;

    /*
     * The other fiber began to wait for the response without a deadline, so it cannot notice that
     * the guest has disconnected. Check that here.
     */
    while (!exchange->response.head_complete && fiber_sleep(GUEST_CHECK_INTERVAL) == 0)
        if (peer_has_closed(flow->guest))
            shutdown(flow->upstream->fd, SHUT_RDWR);
}

static int send_request(struct exchange *exchange, struct error *err)
{
    struct flow *flow = exchange->flow;
    AUTO_BUFFER struct buffer out = {0};

    audit_begin(flow);
    strict_http_write_head(&exchange->request, &out);
    flow->upstream->deadline = NO_DEADLINE;
    TRY(forward(flow, &exchange->request, &out, flow->upstream, err));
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
    } while (result == -ETIMEDOUT && !peer_has_closed(exchange->flow->guest));
    if (exchange->upload_failure.code) {
        *err = exchange->upload_failure;
        return failed(err);
    }
    if (result == -EBADMSG)
        err->code = EPROTO;
    return result < 0 ? fail_context(err, "the origin") : 0;
}

static int check_response(const struct exchange *exchange, struct error *err)
{
    const struct http_message *response = &exchange->response;
    const char *encoding = http_message_header(response, "Content-Encoding");

    if (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS && !exchange->wants_websocket)
        return fail(err, EPROTO, "the origin switched protocols without being asked to");
    if (has_secrets(exchange) && encoding && (!response->complete || response->body.length > 0) &&
        (strcasecmp(encoding, "identity") != 0 ||
         http_message_count_headers(response, "Content-Encoding") > 1))
        return fail(err, EPROTO,
                    "the origin compressed its reply, so secrets cannot be removed from it");
    return 0;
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
    flow->response_started = response->status >= HTTP_STATUS_OK;
    strict_http_write_head(response, &out);
    redact_whole(exchange->redactor, &out);
    for (;;) {
        redact_part(exchange->redactor, &response->body, response->complete);
        TRY(forward(flow, response, &out, flow->guest, err));

        bool spliced;
        TRY(splice_rest(flow, response, &spliced, err));
        if (response->complete || spliced)
            return 0;
        TRY(read_from_origin(exchange, err));
    }
}

/* Serves one request. Sets `*keep_alive` to whether the connection can be used for another. */
static int serve_request(struct flow *flow, struct redactor *redactor, bool *keep_alive,
                         struct error *err)
{
    AUTO(exchange_done) struct exchange exchange = {flow, redactor};
    const struct http_message *response = &exchange.response;

    *keep_alive = false;
    strict_http_init_request(&exchange.request, flow->guest);
    if (read_request(&exchange, err) < 0) {
        if (err->code == EBADMSG)
            flow_deny(flow, err->message, &(struct error){0});
        return failed(err);
    }
    TRY(connect_to_origin(&exchange, err));
    if (flow->facts.content == CONTENT_HTTPS)
        TRY(add_credentials(&exchange, err));
    TRY(send_request(&exchange, err));
    do {
        TRY(forward_response(&exchange, err));
        if (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS)
            return relay_run(flow, has_secrets(&exchange) ? websocket_redact : relay_copy, redactor,
                             err);
    } while (response->status < HTTP_STATUS_OK);

    if (!exchange.request.keep_alive || !response->keep_alive)
        return 0;
    if (exchange.uploading)
        fiber_await(exchange.uploader, deadline_in(UPLOAD_TIMEOUT));
    *keep_alive = !exchange.uploading;
    return 0;
}

int proxy_serve(struct flow *flow, struct error *err)
{
    AUTO(redactor_done) struct redactor redactor = {0};
    struct stream *guest = flow->guest;

    guest->deadline = NO_DEADLINE;
    for (bool keep_alive = true; keep_alive;) {
        flow->response_started = false;
        if (guest->input.length == 0 && stream_read_more(guest, err) < 0)
            return flow->canceled ? flow_fail_canceled(err) : 0;
        TRY(serve_request(flow, &redactor, &keep_alive, err));
    }
    return 0;
}

static const char *error_status(const struct flow *flow, const struct error *reason)
{
    if (reason->code == EBADMSG)
        return "400 Bad Request";
    return flow->verdict.allowed ? "502 Bad Gateway" : "403 Forbidden";
}

int proxy_send_error(struct flow *flow, const struct error *reason, struct error *err)
{
    const char *status = error_status(flow, reason);
    struct ipv4_text address = ipv4_format(flow->destination);
    const char *name = flow->facts.name.text;
    AUTO_FREE char *body =
        xasprintf("berth: %s:%d: %s\n", *name ? name : address.text, flow->port, reason->message);
    AUTO_FREE char *reply = xasprintf("HTTP/1.1 %s\r\nContent-Type: text/plain\r\n"
                                      "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                                      status, strlen(body), body);

    return stream_write(flow->guest, reply, strlen(reply), err);
}
