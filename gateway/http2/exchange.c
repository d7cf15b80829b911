#include "gateway/http2/exchange.h"

#include <string.h>

#include "gateway/flow/audit.h"
#include "gateway/http/request.h"
#include "gateway/http/strict_http.h"
#include "gateway/http2/leg.h"
#include "gateway/secrets/credentials.h"
#include "lib/alloc.h"

#define MAX_STREAMS_IN_SANDBOX 1024
#define GRPC_PERMISSION_DENIED "7"
#define GRPC_UNAVAILABLE "14"

static struct http2_connection *connection_of(const struct http2_exchange *exchange)
{
    return exchange->request.peer->connection;
}

void exchange_start(struct http2_connection *connection, int32_t id)
{
    struct sandbox *sandbox = connection->flow->sandbox;

    if (sandbox->stream_count == MAX_STREAMS_IN_SANDBOX) {
        nghttp2_submit_rst_stream(connection->guest.session, NGHTTP2_FLAG_NONE, id,
                                  NGHTTP2_REFUSED_STREAM);
        return;
    }

    struct http2_exchange *exchange = NEW(struct http2_exchange);
    exchange->request = (struct http2_leg){exchange, &exchange->response, &connection->guest, id};
    exchange->response = (struct http2_leg){exchange, &exchange->request, &connection->origin};
    nghttp2_session_set_stream_user_data(connection->guest.session, id, &exchange->request);
    LIST_INSERT_HEAD(&connection->exchanges, exchange, link);
    sandbox->stream_count++;
}

void exchange_free(struct http2_exchange *exchange)
{
    connection_of(exchange)->flow->sandbox->stream_count--;
    LIST_REMOVE(exchange, link);
    leg_discard(&exchange->request);
    leg_discard(&exchange->response);
    response_filter_done(&exchange->filter);
    free(exchange->method);
    free(exchange->scheme);
    free(exchange);
}

/*
 * nghttp2 has checked which pseudo-headers a message has, and that no name or value has a NUL. A
 * Host that differs from :authority is kept, so that the request is refused for having two.
 */
bool exchange_add_field(struct http2_leg *leg, const char *name, const char *value)
{
    struct http_message *fields = &leg->fields;

    leg->fields_length += strlen(name) + strlen(value);
    if (leg->fields_length > MAX_HEAD_LENGTH || fields->headers.count == MAX_HEADERS)
        return false;
    if (text_equal(name, ":method"))
        leg->exchange->method = xstrdup(value);
    else if (text_equal(name, ":scheme"))
        leg->exchange->scheme = xstrdup(value);
    else if (text_equal(name, ":path"))
        fields->target = xstrdup(value);
    else if (text_equal(name, ":status"))
        fields->status = (int)strtol(value, NULL, 10);
    else if (text_equal(name, ":authority"))
        http_message_add_header(fields, "host", value);
    else if (!text_equal(name, "host") || !text_equal(value, http_message_header(fields, "host")))
        http_message_add_header(fields, name, value);
    return true;
}

/* Answers the guest in the origin's place. */
static void send_error(struct http2_exchange *exchange, const struct error *reason)
{
    struct flow *flow = connection_of(exchange)->flow;
    struct http2_leg *response = &exchange->response;
    struct http_message *head = &response->fields;
    AUTO_FREE char *text = request_error_text(flow, reason);

    leg_abandon(response);
    leg_discard(response);
    leg_discard(&exchange->request);
    head->status = request_error_status(flow, reason);
    http_message_add_header(head, "content-type", "text/plain");
    /* A gRPC client shows only these headers to its user. */
    if (exchange->is_grpc) {
        text[strcspn(text, "\n")] = '\0';
        http_message_add_header(head, "grpc-status",
                                flow->verdict.allowed ? GRPC_UNAVAILABLE : GRPC_PERMISSION_DENIED);
        http_message_add_header(head, "grpc-message", text);
    } else if (!text_equal(exchange->method, "HEAD")) {
        buffer_printf(&response->ready, "%s", text);
    }
    response->has_head = response->ended = response->finished = true;
    leg_send_response(response, response->ready.length > 0);
}

static int check_request(struct http2_exchange *exchange, struct error *err)
{
    struct http2_connection *connection = connection_of(exchange);
    struct http_message *request = &exchange->request.fields;
    struct flow *flow = connection->flow;
    struct domain previous_host = flow->facts.host;

    if (!strict_http_parse_method(exchange->method, &request->method))
        return fail(err, EBADMSG, "bad HTTP: the method is unknown");
    TRY(request_check(flow, request, err));
    if (!text_is_one_of(exchange->scheme, TEXTS("http", "https")))
        return fail(err, EBADMSG, "bad HTTP: the scheme must be http or https");
    /* A new policy is checked against one host for each flow. */
    if (connection->has_host && !text_equal(previous_host.text, flow->facts.host.text))
        return flow_deny(flow, "platform (an HTTP/2 connection serves one host)", err);
    if (connection->connect_failure) {
        *err = *connection->connect_failure;
        return failed(err);
    }
    if (flow->facts.content == CONTENT_HTTPS)
        TRY(credentials_apply(flow, request, &connection->secrets, err));
    connection->has_host = true;
    return 0;
}

static void handle_request(struct http2_exchange *exchange, bool has_body)
{
    struct http2_connection *connection = connection_of(exchange);
    struct http2_leg *request = &exchange->request;
    struct flow *flow = connection->flow;
    struct verdict verdict = flow->verdict;
    struct domain host = flow->facts.host;
    struct error err;

    request->has_head = true;
    exchange->is_grpc =
        text_after(http_message_header(&request->fields, "content-type"), "application/grpc");
    if (check_request(exchange, &err) == 0) {
        audit_begin(flow);
        response_filter_init(&exchange->filter, flow->sandbox, &connection->secrets,
                             &request->fields);
        leg_send_request(request, has_body);
        return;
    }
    /* The verdict may be a new policy's, which the audit is about to record. */
    if (flow->canceled)
        return;
    if (err.code == EBADMSG)
        flow_deny(flow, err.message, &(struct error){0});
    if (flow->verdict.allowed)
        connection->failure = err;
    else
        audit_denial(flow);
    send_error(exchange, &err);
    /* The other streams go on, and a new policy will be checked against their facts. */
    flow->verdict = verdict;
    flow->facts.host = host;
}

static void fail_response(struct http2_exchange *exchange, const struct error *reason)
{
    connection_of(exchange)->failure = *reason;
    send_error(exchange, reason);
}

static void handle_response(struct http2_exchange *exchange, bool has_body)
{
    struct http2_leg *response = &exchange->response;
    struct error err;

    if (!exchange->request.id)
        return;
    if (response_filter_head(&exchange->filter, &response->fields, &err) < 0) {
        fail_response(exchange, &err);
        return;
    }
    response->has_head = response->fields.status >= HTTP_STATUS_OK;
    leg_send_response(response, has_body);
}

/* Some servers merge trailers into the head, which has already been checked. */
static void remove_routing_trailers(struct http_message *trailers)
{
    credentials_remove_overrides(trailers);
    for (const char *const *name = TEXTS("host", "range", "accept-encoding"); *name; name++)
        http_message_set_header(trailers, *name, NULL);
}

void exchange_end_fields(struct http2_leg *leg, bool ends_stream)
{
    struct http2_exchange *exchange = leg->exchange;
    bool is_request = leg == &exchange->request;

    if (!leg->has_head && is_request)
        handle_request(exchange, !ends_stream);
    else if (!leg->has_head)
        handle_response(exchange, !ends_stream);
    else if (is_request)
        remove_routing_trailers(&leg->fields);
    else
        response_filter_mask_headers(&exchange->filter, &leg->fields);
}

void exchange_add_data(struct http2_leg *leg, struct bytes data)
{
    if (leg->other->id)
        leg_queue(leg, data);
    else
        nghttp2_session_consume_stream(leg->peer->session, leg->id, data.length);
}

void exchange_end_message(struct http2_leg *leg)
{
    leg->ended = true;
    leg_resume(leg);
}

void exchange_stop_unread_request(struct http2_exchange *exchange)
{
    const struct http2_leg *request = &exchange->request;

    if (exchange->is_answered && !request->ended && !exchange->response.id)
        leg_send_reset(request, NGHTTP2_NO_ERROR);
}

static void handle_origin_close(struct http2_exchange *exchange, uint32_t error_code)
{
    struct http2_leg *request = &exchange->request, *response = &exchange->response;
    struct error err;

    if (response->ended) {
        leg_discard(request);
        exchange_stop_unread_request(exchange);
    } else if (!exchange->is_sent) {
        leg_send_reset(request, NGHTTP2_REFUSED_STREAM);
    } else if (response->has_head || !response->peer->ended) {
        /* Some codes tell the client that it may retry. NO_ERROR would tell it that all is well. */
        leg_send_reset(request, error_code ?: NGHTTP2_INTERNAL_ERROR);
    } else {
        error_set(&err, ECONNRESET, "the origin: the connection closed");
        fail_response(exchange, &err);
    }
}

void exchange_close_leg(struct http2_leg *leg, uint32_t error_code)
{
    struct http2_exchange *exchange = leg->exchange;
    /* The origin may then still be owed the end of the request. */
    bool is_complete = error_code == NGHTTP2_NO_ERROR && leg->ended && leg->other->ended;

    nghttp2_session_set_stream_user_data(leg->peer->session, leg->id, NULL);
    leg->id = 0;
    if (!leg->other->id) {
        exchange_free(exchange);
    } else if (leg == &exchange->response) {
        handle_origin_close(exchange, error_code);
    } else if (!is_complete) {
        /* What is left of the request must not pass for the whole of it. */
        leg->ended = leg->finished = false;
        leg_discard(leg);
        leg_send_reset(leg->other, NGHTTP2_CANCEL);
    }
}
