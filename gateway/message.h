/* An HTTP/1 request or response, read by http-parser, to be written again in one plain spelling. */
#pragma once

#include <http_parser.h>
#include <stdbool.h>

#include "lib/list.h"
#include "lib/net/stream.h"

#define AUTO_HTTP AUTO(http_message_done)

struct header {
    char *name, *value;
};

struct http_message {
    struct stream *from;
    bool answers_head; /* set beforehand, for a response that has no body whatever it says */

    http_parser parser;  /* has the method or status, and the version */
    char *target;        /* of a request; a response's reason phrase */
    struct list headers; /* of struct header */
    bool chunked, keep_alive;
    struct buffer body; /* read and not yet passed on */
    bool head_complete, complete;
};

/* What could be read in more ways than one is -EBADMSG. Reads any of the body that is at hand. */
int http_read_head(struct http_message *message, enum http_parser_type type, struct error *err)
    MUST_CHECK;
/* Waits for more of the body. */
int http_read_body(struct http_message *message, struct error *err) MUST_CHECK;
void http_message_done(struct http_message *message);

/* The first value; NULL if there is none. */
const char *http_header_value(const struct http_message *message, const char *name);
int http_header_count(const struct http_message *message, const char *name);
/* Replaces every header of that name; with a NULL value, by none. */
void http_header_set(struct http_message *message, const char *name, const char *value);

void http_write_head(const struct http_message *message, struct buffer *out);
/* Moves `body` to the end of `out`, in the message's framing. Trailers are dropped. */
void http_write_body(struct http_message *message, struct buffer *out);
