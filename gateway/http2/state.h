/*
 * The state of a proxied HTTP/2 connection. The gateway is a server to the guest and a client to
 * the origin, and pairs each of the guest's streams with one to the origin.
 */
#pragma once

#include <nghttp2/nghttp2.h>

#include "gateway/flow/flow.h"
#include "gateway/secrets/response_filter.h"

/* The guest or the origin. It is the user data of its session. */
struct http2_peer {
    struct http2_connection *connection;
    struct http2_peer *other;
    struct stream *stream;
    nghttp2_session *session;
    bool ended;                /* nothing more will be read from it */
    bool writing;              /* a write to it is in progress */
    struct condition has_work; /* its session may have something to send */
    struct condition written;
};

/* A stream with one peer, and the message that arrives on it. It is the stream's user data. */
struct http2_leg {
    struct http2_exchange *exchange;
    struct http2_leg *other;
    struct http2_peer *peer;
    int32_t id; /* 0 while there is no stream */

    struct http_message fields; /* the head as it arrives, and later the trailers */
    size_t fields_length;
    bool has_head, ended;
    struct buffer received;
    struct buffer ready; /* for the other peer */
    bool finished;       /* nothing follows `ready` */
    size_t taken; /* from `received`; the peer may send as much again once `ready` is empty */
    int64_t window_growth, passed_since_growth;
};

struct http2_exchange {
    LIST_ENTRY(http2_exchange) link;
    struct http2_leg request, response;
    char *method, *scheme;
    bool is_grpc;
    bool is_sent;     /* the origin may have seen the request */
    bool is_answered; /* the whole response has been sent */
    struct response_filter filter;
};

struct http2_connection {
    struct flow *flow;
    struct http2_peer guest, origin;
    LIST_HEAD(, http2_exchange) exchanges;
    struct redactor secrets;
    bool sent_goaway;
    uint32_t max_streams;  /* as the guest was last told */
    bool settings_pending; /* the guest has not acknowledged that yet */
    int pending_pings;     /* of the guest's, which the origin has not answered yet */
    bool has_host;         /* a request has passed, and all others must have its host */
    /* Why there is no origin, which each request is told; or NULL. */
    const struct error *connect_failure;
    struct error failure; /* the latest, for the audit; its code is 0 if there is none */
};
