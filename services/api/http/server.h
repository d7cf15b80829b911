/*
 * HTTP by libmicrohttpd, with a fiber for each request. Bodies move with back-pressure both ways,
 * and the fiber is cancelled if its client goes away.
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
    json_t *query;         /* decoded; values may hold any bytes */
    json_t *headers;       /* by lower-case name; repeats are joined */
    json_t *reply_headers; /* to send: [name, value] */
    struct share holding;  /* lasts, for the answer's size, until that has been sent */
    struct peer peer;
};

/* `handle` should answer; one that does not, or leaves a stream open, has its connection cut. */
void http_serve(void (*handle)(struct http *http));
/* Takes a connection to the client. One on a Unix socket is taken to have come by TLS. */
void http_add_connection(int connection, struct client *client);
/* For libmicrohttpd's other parts, until the next wait. NULL once the client has gone. */
struct MHD_Connection *http_connection(const struct http *http);

/* How the client reached the API: "http" or "https", and such as ":7070" or "". */
const char *http_scheme(const struct http *http);
const char *http_port_suffix(const struct http *http);

const char *http_header(const struct http *http, const char *lower_case_name);
/* Replaces any of that name. NULL sets nothing. */
void http_set_header(struct http *http, const char *name, const char *value);
/* Percent-decodes, to a JSON string that may hold any bytes. */
json_t *http_unescape(const char *text, size_t length);

/* Appends the next part of the body. Returns 0 at its end, else 1. */
int http_read(struct http *http, struct buffer *body, struct error *err) MUST_CHECK;
/*
 * Appends until `body` has `length` bytes, and returns 1, or until the end, and returns 0. This is
 * for what is held whole: the client may not dawdle, and the holding takes what is added (-EUSERS).
 */
int http_read_at_least(struct http *http, size_t length, struct buffer *body, struct error *err)
    MUST_CHECK;
/* The same for all of it; -EFBIG past `limit`. */
int http_read_all(struct http *http, size_t limit, struct buffer *body, struct error *err)
    MUST_CHECK;

bool http_has_responded(const struct http *http);
/* Takes the body's bytes. `content_type` may be NULL. */
void http_respond(struct http *http, unsigned status, const char *content_type,
                  struct buffer *body);
/* An answer in parts. */
void http_begin(struct http *http, unsigned status, const char *content_type, int64_t length);
int http_write(struct http *http, const void *data, size_t length, struct error *err) MUST_CHECK;
void http_end(struct http *http);

bool http_asks_for_websocket(const struct http *http);
/*
 * Answers 101, and gives the connection to the caller, who no longer is cancelled when it closes.
 */
int http_upgrade(struct http *http, struct stream **connection, struct error *err) MUST_CHECK;
