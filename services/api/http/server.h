/*
 * The HTTP server, on libmicrohttpd. Each request has a fiber, which is canceled if the client
 * disconnects. Request and response bodies are streamed with back-pressure.
 */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"
#include "lib/net/stream.h"
#include "services/api/http/connections.h"
#include "services/api/limits/fair_share.h"

#define UNKNOWN_LENGTH (-1)

struct http {
    char *method;
    char *target;          /* the path and query as they were sent, not decoded */
    char *path;            /* the same without the query */
    json_t *query;         /* decoded; values may contain any bytes */
    json_t *headers;       /* by lower-case name; repeated headers are joined */
    json_t *reply_headers; /* an array of [name, value] */
    struct share share;    /* the response's memory stays reserved until it has been sent */
    struct peer peer;
};

/* Starts the server. If `handle` returns without a complete response, the connection is closed. */
void http_serve(void (*handle)(struct http *http));
/* Takes ownership of a client's socket. A Unix socket is assumed to carry decrypted TLS. */
void http_add_connection(int connection, struct client *client);
/* Returns libmicrohttpd's connection, valid until the next wait, or NULL if it has closed. */
struct MHD_Connection *http_connection(const struct http *http);

/* Returns the scheme that the client used: "http" or "https". */
const char *http_scheme(const struct http *http);
/* Returns the port that the client used, such as ":7070", or "" if its Host header has none. */
const char *http_port_suffix(const struct http *http);

/* Returns a request header, or NULL. */
const char *http_header(const struct http *http, const char *lower_case_name);
/* Sets a response header, replacing any of that name. Does nothing if `value` is NULL. */
void http_set_header(struct http *http, const char *name, const char *value);
/* Percent-decodes the text into a new JSON string, which may contain any bytes. */
json_t *http_unescape(const char *text, size_t length);

/* Appends the next part of the request's body. At its end, appends nothing and sets `*ended`. */
int http_read_body(struct http *http, struct buffer *body, bool *ended, struct error *err)
    MUST_CHECK;
/*
 * Reads until `body` has at least `length` bytes, or the request's body ends. Because these bytes
 * are buffered, the client must keep up a minimum rate, and their memory is reserved from the
 * caller's fair share. Fails with -EUSERS if that is used up.
 */
int http_read_at_least(struct http *http, size_t length, struct buffer *body, struct error *err)
    MUST_CHECK;
/* Reads the whole body in the same way. Fails with -EFBIG if it is longer than `limit`. */
int http_read_all(struct http *http, size_t limit, struct buffer *body, struct error *err)
    MUST_CHECK;

bool http_has_responded(const struct http *http);
/* Sends a complete response, and takes ownership of the buffer. `content_type` may be NULL. */
void http_respond(struct http *http, unsigned status, const char *content_type,
                  struct buffer *body);
/* These three stream a response. `length` may be UNKNOWN_LENGTH. */
void http_begin(struct http *http, unsigned status, const char *content_type, int64_t length);
int http_write(struct http *http, const void *data, size_t length, struct error *err) MUST_CHECK;
void http_end(struct http *http);

bool http_asks_for_websocket(const struct http *http);
/*
 * Responds with 101, and gives the connection to the caller. From then on, the calling fiber is not
 * canceled when the client disconnects.
 */
int http_upgrade(struct http *http, struct stream **connection, struct error *err) MUST_CHECK;
