/*
 * The gateway's rules for HTTP/1 messages. It refuses any message that two servers could read in
 * different ways, and writes what it accepts again in one canonical form. An upstream server
 * therefore cannot see a request that the policy did not see.
 */
#pragma once

#include "lib/net/http_message.h"

#define MAX_HEAD_LENGTH KIB(64)
#define MAX_HEADERS 256

void strict_http_init_request(struct http_message *request, struct stream *from);
void strict_http_init_response(struct http_message *response, struct stream *from,
                               bool is_head_response);

/* Like http_message_read_head, but a head that is ambiguous is also -EBADMSG. */
int strict_http_read_head(struct http_message *message, struct error *err) MUST_CHECK;

/* Appends the start line and the headers to `out`. */
void strict_http_write_head(const struct http_message *message, struct buffer *out);
/* Moves `body` to the end of `out`, as a chunk if `chunked` is set. */
void strict_http_write_body(struct buffer *body, bool chunked, bool is_last, struct buffer *out);

/* Returns false if strict_http_read_head would refuse a method of that name. */
bool strict_http_parse_method(const char *name, enum llhttp_method *method);
