#include "gateway/http/strict_http.h"

#include <string.h>

#include "common/network/policy.h"
#include "lib/text.h"

/* llhttp's later methods are those of RTSP, and ones that depend on its version. */
#define LAST_METHOD HTTP_SOURCE

void strict_http_init_request(struct http_message *request, struct stream *from)
{
    http_message_init(
        request, from,
        (struct http_message_options){.type = HTTP_REQUEST, .max_head_length = MAX_HEAD_LENGTH});
}

void strict_http_init_response(struct http_message *response, struct stream *from,
                               bool is_head_response)
{
    http_message_init(response, from,
                      (struct http_message_options){.type = HTTP_RESPONSE,
                                                    .max_head_length = MAX_HEAD_LENGTH,
                                                    .is_head_response = is_head_response});
}

static int check_headers(const struct http_message *message, struct error *err)
{
    if (message->headers.count > MAX_HEADERS)
        return fail(err, EBADMSG, "bad HTTP: there are more than %d headers", MAX_HEADERS);
    for (size_t i = 0; i < message->headers.count; i++) {
        const struct http_header *header = message->headers.items[i];

        if (!text_made_of(header->name, HTTP_TOKEN_CHARACTERS, MAX_HEAD_LENGTH))
            return fail(err, EBADMSG, "bad HTTP: a header's name is not a token");
    }
    return 0;
}

static bool has_ambiguous_length(const struct http_message *message)
{
    const char *encoding = http_message_header(message, "Transfer-Encoding");
    int length_headers = http_message_count_headers(message, "Transfer-Encoding") +
                         http_message_count_headers(message, "Content-Length");

    if (length_headers > 1)
        return true;
    if (!encoding)
        return false;
    if (strcasecmp(encoding, "chunked") != 0 || message->minor_version == 0)
        return true;
    /* llhttp does not recognize the word if a tab follows it, but the next reader would. */
    return !message->chunked && !message->complete;
}

int strict_http_read_head(struct http_message *message, struct error *err)
{
    TRY(http_message_read_head(message, err));
    if (message->major_version != 1)
        return fail(err, EBADMSG, "bad HTTP: only versions 1.0 and 1.1 can pass");
    if (message->method > LAST_METHOD)
        return fail(err, EBADMSG, "bad HTTP: the method is unknown");
    TRY(check_headers(message, err));
    if (has_ambiguous_length(message))
        return fail(err, EBADMSG, "bad HTTP: the length of the body is ambiguous");
    return 0;
}

void strict_http_write_head(const struct http_message *message, struct buffer *out)
{
    if (message->options.type == HTTP_REQUEST)
        buffer_printf(out, "%s %s HTTP/1.%d\r\n", llhttp_method_name(message->method),
                      message->target, message->minor_version);
    else
        buffer_printf(out, "HTTP/1.%d %03d %s\r\n", message->minor_version, message->status,
                      message->reason ?: "");
    for (size_t i = 0; i < message->headers.count; i++) {
        const struct http_header *header = message->headers.items[i];

        buffer_printf(out, "%s: %s\r\n", header->name, header->value);
    }
    buffer_printf(out, "\r\n");
}

void strict_http_write_body(struct buffer *body, bool chunked, bool is_last, struct buffer *out)
{
    bool has_chunk = chunked && body->length > 0;

    if (has_chunk)
        buffer_printf(out, "%zx\r\n", body->length);
    buffer_move(body, out);
    if (has_chunk)
        buffer_printf(out, "\r\n");
    if (chunked && is_last)
        buffer_printf(out, "0\r\n\r\n");
}

bool strict_http_parse_method(const char *name, enum llhttp_method *method)
{
    for (*method = 0; *method <= LAST_METHOD; (*method)++)
        if (text_equal(name, llhttp_method_name(*method)))
            return true;
    return false;
}
