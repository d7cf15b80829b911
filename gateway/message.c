#include "gateway/message.h"

#include <ctype.h>
#include <string.h>

#include "common/network/policy.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define MAX_HEAD_LENGTH KIB(64)
#define MAX_HEADERS 256
#define SKIP_BODY 1

/* A head is parsed in one piece, so each of its parts comes in one call. */
static int on_target(http_parser *parser, const char *data, size_t length)
{
    struct http_message *message = parser->data;

    free(message->target);
    message->target = xstrndup(data, length);
    return 0;
}

static void add_header(struct http_message *message, char *name, const char *value)
{
    struct header *header = NEW(struct header);

    header->name = name;
    header->value = xstrdup(value);
    list_add(&message->headers, header);
}

static int on_name(http_parser *parser, const char *data, size_t length)
{
    struct http_message *message = parser->data;

    if (message->head_complete)
        return 0;
    add_header(message, xstrndup(data, length), "");
    return message->headers.count > MAX_HEADERS;
}

static int on_value(http_parser *parser, const char *data, size_t length)
{
    struct http_message *message = parser->data;

    if (message->head_complete)
        return 0;

    struct header *header = message->headers.items[message->headers.count - 1];
    while (length > 0 && isblank((unsigned char)data[length - 1]))
        length--;
    free(header->value);
    header->value = xstrndup(data, length);
    return 0;
}

static int on_head(http_parser *parser)
{
    struct http_message *message = parser->data;
    unsigned status = parser->status_code;
    bool bodiless = parser->type == HTTP_RESPONSE &&
                    (message->answers_head || status < HTTP_STATUS_OK ||
                     status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED);

    message->head_complete = true;
    message->chunked = parser->flags & F_CHUNKED && !bodiless;
    message->keep_alive = http_should_keep_alive(parser);
    return bodiless ? SKIP_BODY : 0;
}

static int on_body(http_parser *parser, const char *data, size_t length)
{
    buffer_append(&((struct http_message *)parser->data)->body, data, length);
    return 0;
}

static int on_end(http_parser *parser)
{
    struct http_message *message = parser->data;

    message->complete = true;
    message->keep_alive = http_should_keep_alive(parser);
    http_parser_pause(parser, true);
    return 0;
}

/* A length of 0 says that the input has ended. */
static int parse(struct http_message *message, size_t length, struct error *err)
{
    static const http_parser_settings settings = {
        .on_url = on_target,
        .on_status = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    struct buffer *input = &message->from->input;
    size_t taken = http_parser_execute(&message->parser, &settings, input->data, length);
    enum http_errno fault = HTTP_PARSER_ERRNO(&message->parser);

    if (fault != HPE_OK && fault != HPE_PAUSED)
        return fail(err, EBADMSG, "bad HTTP: %s", http_errno_description(fault));
    buffer_consume(input, taken);
    return 0;
}

/* No bare CR or LF, no folded line, and no other control character but a tab. */
static bool has_plain_lines(const char *head, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (head[i] == '\r' && head[i + 1] == '\n') {
            if (++i + 1 < length && isblank((unsigned char)head[i + 1]))
                return false;
        } else if (iscntrl((unsigned char)head[i]) && head[i] != '\t') {
            return false;
        }
    }
    return true;
}

static int check_head(const struct http_message *message, struct error *err)
{
    const char *coding = http_header_value(message, "Transfer-Encoding");

    if (!message->head_complete || message->parser.http_major != 1)
        return fail(err, EBADMSG, "bad HTTP: only versions 1.0 and 1.1 can pass");
    for (size_t i = 0; i < message->headers.count; i++)
        if (!text_made_of(((struct header *)message->headers.items[i])->name, HTTP_TOKEN_CHARACTERS,
                          MAX_HEAD_LENGTH))
            return fail(err, EBADMSG, "bad HTTP: a header's name is not a token");
    if (http_header_count(message, "Transfer-Encoding") +
                http_header_count(message, "Content-Length") >
            1 ||
        (coding && (strcasecmp(coding, "chunked") != 0 || message->parser.http_minor == 0)))
        return fail(err, EBADMSG, "bad HTTP: the length of the body is ambiguous");
    return 0;
}

int http_read_head(struct http_message *message, enum http_parser_type type, struct error *err)
{
    const struct buffer *input = &message->from->input;
    size_t length;
    int result = stream_require_delimiter(message->from, "\r\n\r\n", MAX_HEAD_LENGTH, &length, err);

    if (result == -EMSGSIZE)
        return fail(err, EBADMSG, "bad HTTP: the head is longer than %ld bytes", MAX_HEAD_LENGTH);
    TRY(result);
    if (!has_plain_lines(input->data, length))
        return fail(err, EBADMSG, "bad HTTP: a folded line, or a stray control character");
    http_parser_init(&message->parser, type);
    message->parser.data = message;
    TRY(parse(message, length, err));
    TRY(check_head(message, err));
    return message->complete || input->length == 0 ? 0 : parse(message, input->length, err);
}

int http_read_body(struct http_message *message, struct error *err)
{
    bool ended;

    TRY(stream_fill(message->from, &ended, err));
    TRY(parse(message, message->from->input.length, err));
    return !ended || message->complete ? 0 : fail(err, ECONNRESET, "the body was cut short");
}

static void header_free(struct header *header)
{
    free(header->name);
    free(header->value);
    free(header);
}

void http_message_done(struct http_message *message)
{
    for (size_t i = 0; i < message->headers.count; i++)
        header_free(message->headers.items[i]);
    list_done(&message->headers);
    buffer_done(&message->body);
    free(message->target);
}

static bool is_named(const struct header *header, const char *name)
{
    return strcasecmp(header->name, name) == 0;
}

const char *http_header_value(const struct http_message *message, const char *name)
{
    for (size_t i = 0; i < message->headers.count; i++)
        if (is_named(message->headers.items[i], name))
            return ((struct header *)message->headers.items[i])->value;
    return NULL;
}

int http_header_count(const struct http_message *message, const char *name)
{
    int count = 0;

    for (size_t i = 0; i < message->headers.count; i++)
        count += is_named(message->headers.items[i], name);
    return count;
}

void http_header_set(struct http_message *message, const char *name, const char *value)
{
    AUTO_LIST struct list former = message->headers;

    message->headers = (struct list){0};
    for (size_t i = 0; i < former.count; i++) {
        if (is_named(former.items[i], name))
            header_free(former.items[i]);
        else
            list_add(&message->headers, former.items[i]);
    }
    if (value)
        add_header(message, xstrdup(name), value);
}

void http_write_head(const struct http_message *message, struct buffer *out)
{
    const http_parser *parser = &message->parser;

    if (parser->type == HTTP_REQUEST)
        buffer_printf(out, "%s %s HTTP/1.%d\r\n", http_method_str(parser->method), message->target,
                      parser->http_minor);
    else
        buffer_printf(out, "HTTP/1.%d %03d %s\r\n", parser->http_minor, parser->status_code,
                      message->target ?: "");
    for (size_t i = 0; i < message->headers.count; i++) {
        const struct header *header = message->headers.items[i];

        buffer_printf(out, "%s: %s\r\n", header->name, header->value);
    }
    buffer_printf(out, "\r\n");
}

void http_write_body(struct http_message *message, struct buffer *out)
{
    struct buffer *body = &message->body;

    if (!message->chunked && out->length == 0) {
        struct buffer spare = *out;

        *out = *body;
        *body = spare;
        return;
    }
    if (body->length > 0) {
        if (message->chunked)
            buffer_printf(out, "%zx\r\n", body->length);
        buffer_append(out, body->data, body->length);
        buffer_consume(body, body->length);
        if (message->chunked)
            buffer_printf(out, "\r\n");
    }
    if (message->chunked && message->complete)
        buffer_printf(out, "0\r\n\r\n");
}
