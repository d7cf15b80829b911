/*
 * Reads one HTTP/1 request or response from a stream, with llhttp.
 *
 * The supported distributions have llhttp 8.1 to 9.2, which disagree about line endings, folded
 * headers, chunk extensions and the bytes allowed in a target. This module therefore checks those
 * itself and gives llhttp only whole, normalized lines, so that every version behaves alike. It
 * also limits the size of a head, which llhttp does not.
 */
#pragma once

#include <llhttp.h>
#include <stdbool.h>

#include "lib/list.h"
#include "lib/net/stream.h"

#define AUTO_HTTP_MESSAGE AUTO(http_message_done)
#define HTTP_NO_CONTENT_LENGTH (-1)

struct http_message_options {
    enum llhttp_type type;  /* HTTP_REQUEST or HTTP_RESPONSE */
    size_t max_head_length; /* also limits the trailers, and the size line of each chunk */
    bool is_head_response;  /* a response to HEAD has no body, whatever its headers say */
    bool lenient;           /* accepts folded headers, and lines that end in LF alone */
};

struct http_header {
    char *name, *value;
};

/* The part of a message that the next input belongs to. */
enum http_part {
    HTTP_PART_HEAD,
    HTTP_PART_BODY,
    HTTP_PART_BODY_UNTIL_CLOSE,
    HTTP_PART_CHUNK_SIZE,
    HTTP_PART_CHUNK_DATA,
    HTTP_PART_CHUNK_END,
    HTTP_PART_TRAILERS,
};

struct http_message {
    struct stream *from;
    struct http_message_options options;

    /* These are valid once `head_complete` is set. */
    enum llhttp_method method;
    char *target;
    int status;
    char *reason; /* NULL if the status line has none */
    int major_version, minor_version;
    struct list headers;    /* of struct http_header */
    int64_t content_length; /* or HTTP_NO_CONTENT_LENGTH */
    bool chunked, keep_alive, upgrade;

    struct buffer body; /* decoded bytes that the caller has not consumed yet */
    bool head_complete, complete;

    /* Private. */
    llhttp_t parser;
    enum http_part part;
    struct buffer lines; /* the normalized head or trailers so far */
    size_t lines_length; /* how many bytes of input those were */
};

/* The message must stay at the same address until http_message_done. */
void http_message_init(struct http_message *message, struct stream *from,
                       struct http_message_options options);
/* Also accepts a message that is all zeros. */
void http_message_done(struct http_message *message);

/*
 * Both functions fail with -EBADMSG for malformed input, and with -ECONNRESET if the stream ends
 * too early. After -ETIMEDOUT they may be called again. Input that follows the message stays in the
 * stream. Trailers are checked and dropped.
 */

/* Reads the head, and as much of the body as has already arrived. */
int http_message_read_head(struct http_message *message, struct error *err) MUST_CHECK;
/* Waits for more input, and appends the body bytes in it, if there are any, to `body`. */
int http_message_read_body(struct http_message *message, struct error *err) MUST_CHECK;
/* Returns how much of a body with a Content-Length is still unread, or 0 for any other body. */
uint64_t http_message_unread_length(const struct http_message *message);

/* Header names are compared without regard to case. Returns the first value, or NULL. */
const char *http_message_header(const struct http_message *message, const char *name);
int http_message_count_headers(const struct http_message *message, const char *name);
void http_message_add_header(struct http_message *message, const char *name, const char *value);
/* Removes every header of that name, and then adds one unless `value` is NULL. */
void http_message_set_header(struct http_message *message, const char *name, const char *value);
