#include "gateway/http/proxy.h"

#include <string.h>

#include "gateway/flow/audit.h"
#include "gateway/flow/upstream.h"
#include "gateway/http/credentials.h"
#include "gateway/http/websocket_scrub.h"
#include "lib/alloc.h"
#include "lib/text.h"

/* How often a wait for the origin looks whether the guest is still there. */
#define CHECK_PERIOD SECONDS(15)
/* For the rest of a request that has been answered already. */
#define UPLOAD_TIMEOUT SECONDS(10)

/* One request and its response. */
struct exchange {
    struct flow *flow;
    struct scrubber *scrubber;
    struct http_message request, response;
    bool wants_websocket;
    bool reuses_origin;
    struct fiber *uploader;
    bool uploading;              /* not all of the request has gone out */
    struct error upload_failure; /* of the guest's making; its code is 0 if there is none */
};

static void exchange_done(struct exchange *exchange)
{
    fiber_stop(exchange->uploader);
    http_message_done(&exchange->request);
    http_message_done(&exchange->response);
}

static bool has_secrets(const struct exchange *exchange)
{
    return exchange->scrubber->secrets.count > 0;
}

/* An address in place of a name leaves `host` empty. */
static int read_host(struct flow *flow, const struct http_message *request, struct error *err)
{
    const char *value = http_message_header(request, "Host") ?: "";
    AUTO_FREE char *name = xstrndup(value, strcspn(value, ":"));
    int port = 0;

    flow->question.host = (struct domain){0};
    if (http_message_count_headers(request, "Host") > 1 || !text_is_ascii(value) ||
        (*value && !ipv4_parse(name, &(uint32_t){0}) &&
         !domain_parse_with_port(value, &flow->question.host, &port)))
        return fail(err, EBADMSG, "bad HTTP: there must be one Host, with a name in it");
    return port && port != flow->port ? flow_deny(flow, "platform (Host has another port)", err)
                                      : 0;
}

static int admit(struct exchange *exchange, struct error *err)
{
    struct http_message *request = &exchange->request;
    struct flow *flow = exchange->flow;

    TRY(strict_http_read_head(request, err));
    /* Any other form of target names a site of its own. */
    if (request->method == HTTP_CONNECT ||
        (*request->target != '/' && !text_equal(request->target, "*")))
        return fail(err, EBADMSG, "bad HTTP: the target must be a path; this is not a proxy");
    TRY(read_host(flow, request, err));
    TRY(flow_judge(flow, err));

    /* After an upgrade to anything else, further requests could not be read. */
    exchange->wants_websocket =
        request->upgrade && request->complete &&
        strcasecmp(http_message_header(request, "Upgrade") ?: "", "websocket") == 0;
    http_message_set_header(request, "Upgrade", exchange->wants_websocket ? "websocket" : NULL);
    http_message_set_header(request, "Connection",
                            exchange->wants_websocket ? "Upgrade"
                            : request->keep_alive     ? "keep-alive"
                                                      : "close");
    return 0;
}

static int reach_origin(struct exchange *exchange, struct error *err)
{
    struct flow *flow = exchange->flow;
    const char *server_name = flow->question.server_name.text;

    if (flow->origin && (flow->origin->input.length > 0 || !socket_is_idle(flow->origin->fd)))
        release_stream(&flow->origin);
    exchange->reuses_origin = flow->origin && flow->bytes_received > 0;
    if (!flow->origin)
        TRY(origin_dial(flow, err));
    if (flow->question.content != CONTENT_HTTPS || flow->origin->transport)
        return 0;
    return origin_secure(
        flow, *server_name ? server_name : ipv4_format(flow->question.address).text, err);
}

static int add_credentials(struct exchange *exchange, struct error *err)
{
    struct http_message *request = &exchange->request;

    TRY(credentials_apply(exchange->flow, request, exchange->scrubber, err));
    if (!has_secrets(exchange))
        return 0;
    /* An echo can be found only in a reply that is whole and not compressed. */
    http_message_set_header(request, "Accept-Encoding", "identity");
    for (const char *const *name =
             TEXTS("Range", "If-Range", "Request-Range", "TE", "Sec-WebSocket-Extensions");
         *name; name++)
        http_message_set_header(request, *name, NULL);
    return 0;
}

/* Writes `out`, and with it as much of the body as has been read. */
static int pass_on(struct flow *flow, struct http_message *message, struct buffer *out,
                   struct stream *to, struct error *err)
{
    strict_http_write_body(message, out);
    TRY(flow_write(flow, to, buffer_bytes(out), err));
    buffer_consume(out, out->length);
    return 0;
}

static bool has_hung_up(const struct stream *stream)
{
    return poll(&(struct pollfd){stream->fd, POLLRDHUP}, 1, 0) > 0;
}

/* Runs beside the wait for the response, which may begin at any point of the request. */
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
            shutdown(flow->origin->fd, SHUT_RDWR);
            return;
        }
        if (pass_on(flow, request, &out, flow->origin, &err) < 0)
            return;
    }
    exchange->uploading = false;

    /* The wait for the response's head began with no deadline, and so cannot see the guest go. */
    while (!exchange->response.head_complete && fiber_sleep(CHECK_PERIOD) == 0)
        if (has_hung_up(flow->guest))
            shutdown(flow->origin->fd, SHUT_RDWR);
}

static int send_request(struct exchange *exchange, struct error *err)
{
    struct flow *flow = exchange->flow;
    AUTO_BUFFER struct buffer out = {0};

    audit_begin(flow);
    strict_http_write_head(&exchange->request, &out);
    flow->origin->deadline = NO_DEADLINE;
    TRY(pass_on(flow, &exchange->request, &out, flow->origin, err));
    exchange->uploading = !exchange->request.complete;
    if (exchange->uploading)
        exchange->uploader = fiber_start(upload, exchange);
    return 0;
}

/* Reads the response's head, or else more of its body, for as long as the guest waits for it. */
static int await_origin(struct exchange *exchange, struct error *err)
{
    struct http_message *response = &exchange->response;
    int result;

    do {
        /* The uploader waits on the same stream, and must not run out of time. */
        response->from->deadline = exchange->uploading ? NO_DEADLINE : deadline_in(CHECK_PERIOD);
        result = response->head_complete ? http_message_read_body(response, err)
                                         : strict_http_read_head(response, err);
    } while (result == -ETIMEDOUT && !has_hung_up(exchange->flow->guest));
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
    const char *coding = http_message_header(response, "Content-Encoding");

    if (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS && !exchange->wants_websocket)
        return fail(err, EPROTO, "the origin switched protocols unasked");
    if (has_secrets(exchange) && coding && (!response->complete || response->body.length > 0) &&
        (strcasecmp(coding, "identity") != 0 ||
         http_message_count_headers(response, "Content-Encoding") > 1))
        return fail(
            err, EPROTO,
            "the origin compressed its reply, which therefore cannot be cleared of secrets");
    return 0;
}

/* Returns 1 if the rest of the body has been passed on without being read. */
static int splice_rest(struct flow *flow, const struct http_message *response, struct error *err)
{
    uint64_t left = http_message_unread_length(response);

    if (left < BULK)
        return 0;

    int spliced = relay_splice(flow, flow->origin, flow->guest, &left, err);
    return spliced > 0 && left > 0 ? fail(err, ECONNRESET, "the body was cut short") : spliced;
}

static int return_response(struct exchange *exchange, struct error *err)
{
    struct http_message *response = &exchange->response;
    struct flow *flow = exchange->flow;
    AUTO_BUFFER struct buffer out = {0};

    http_message_done(response);
    strict_http_init_response(response, flow->origin, exchange->request.method == HTTP_HEAD);
    if (await_origin(exchange, err) < 0) {
        /* A client knows to try again when a kept connection closes in its face. */
        flow->answering = exchange->reuses_origin && err->code == ECONNRESET;
        return failed(err);
    }
    TRY(check_response(exchange, err));
    flow->answering = response->status >= HTTP_STATUS_OK;
    strict_http_write_head(response, &out);
    scrub_whole(exchange->scrubber, &out);
    for (;;) {
        scrub_part(exchange->scrubber, &response->body, response->complete);
        TRY(pass_on(flow, response, &out, flow->guest, err));

        int ended = response->complete ? 1 : splice_rest(flow, response, err);
        if (ended)
            return ended;
        TRY(await_origin(exchange, err));
    }
}

/* Returns 1 if the connection can take another request. */
static int serve_one(struct flow *flow, struct scrubber *scrubber, struct error *err)
{
    AUTO(exchange_done) struct exchange exchange = {flow, scrubber};
    const struct http_message *response = &exchange.response;

    strict_http_init_request(&exchange.request, flow->guest);
    if (admit(&exchange, err) < 0) {
        if (err->code == EBADMSG)
            flow_deny(flow, err->message, &(struct error){0});
        return failed(err);
    }
    TRY(reach_origin(&exchange, err));
    if (flow->question.content == CONTENT_HTTPS)
        TRY(add_credentials(&exchange, err));
    TRY(send_request(&exchange, err));
    do {
        TRY(return_response(&exchange, err));
        if (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS)
            return relay_run(flow, has_secrets(&exchange) ? websocket_scrub : relay_copy, scrubber,
                             err);
    } while (response->status < HTTP_STATUS_OK);

    if (!exchange.request.keep_alive || !response->keep_alive)
        return 0;
    if (exchange.uploading)
        fiber_await(exchange.uploader, deadline_in(UPLOAD_TIMEOUT));
    return !exchange.uploading;
}

int proxy_serve(struct flow *flow, struct error *err)
{
    AUTO(scrubber_done) struct scrubber scrubber = {0};
    struct stream *guest = flow->guest;
    int more;

    guest->deadline = NO_DEADLINE;
    do {
        flow->answering = false;
        if (guest->input.length == 0 && stream_read_more(guest, err) < 0)
            return flow->cut ? fail(err, ECANCELED, "the connection was cut") : 0;
    } while ((more = serve_one(flow, &scrubber, err)) > 0);
    return more;
}

int proxy_refuse(struct flow *flow, const struct error *reason, struct error *err)
{
    const char *status = reason->code == EBADMSG ? "400 Bad Request"
                         : flow->verdict.allowed ? "502 Bad Gateway"
                                                 : "403 Forbidden";
    struct ipv4_text address = ipv4_format(flow->destination);
    const char *name = flow->question.name.text;
    AUTO_FREE char *body =
        xasprintf("berth: %s:%d: %s\n", *name ? name : address.text, flow->port, reason->message);
    AUTO_FREE char *reply = xasprintf("HTTP/1.1 %s\r\nContent-Type: text/plain\r\n"
                                      "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                                      status, strlen(body), body);

    return stream_write(flow->guest, reply, strlen(reply), err);
}
