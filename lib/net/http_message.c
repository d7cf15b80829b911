#include "lib/net/http_message.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define CRLF "\r\n"
#define PROTOCOL_PREFIX "HTTP/"
/* What on_headers_complete returns to tell llhttp that no body follows. */
#define SKIP_BODY 1
/* llhttp allows this character in a path or a query, but not in a scheme or a host. */
#define TARGET_PLACEHOLDER '^'

static void add_header(struct http_message *message, char *name, const char *value)
{
    struct http_header *header = NEW(struct http_header);

    header->name = name;
    header->value = xstrdup(value);
    list_add(&message->headers, header);
}

void http_message_add_header(struct http_message *message, const char *name, const char *value)
{
    add_header(message, xstrdup(name), value);
}

static void header_free(struct http_header *header)
{
    free(header->name);
    free(header->value);
    free(header);
}

/* llhttp is given a head in one piece, so it reports each reason, name and value in one call. */
static int on_reason(llhttp_t *parser, const char *data, size_t length)
{
    struct http_message *message = parser->data;

    free(message->reason);
    message->reason = xstrndup(data, length);
    return 0;
}

static int on_header_name(llhttp_t *parser, const char *data, size_t length)
{
    struct http_message *message = parser->data;

    if (!message->head_complete)
        add_header(message, xstrndup(data, length), "");
    return 0;
}

static int on_header_value(llhttp_t *parser, const char *data, size_t length)
{
    struct http_message *message = parser->data;

    if (message->head_complete)
        return 0;

    struct http_header *header = message->headers.items[message->headers.count - 1];
    while (length > 0 && isblank((unsigned char)data[length - 1]))
        length--;
    free(header->value);
    header->value = xstrndup(data, length);
    return 0;
}

static bool is_bodiless_response(const struct http_message *message)
{
    return message->options.type == HTTP_RESPONSE &&
           (message->options.is_head_response || message->status < HTTP_STATUS_OK ||
            message->status == HTTP_STATUS_NO_CONTENT ||
            message->status == HTTP_STATUS_NOT_MODIFIED);
}

static int on_head_complete(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    bool has_length = parser->flags & F_CONTENT_LENGTH;

    if (parser->content_length > INT64_MAX)
        return -1;
    message->head_complete = true;
    message->method = parser->method;
    message->status = parser->status_code;
    message->major_version = parser->http_major;
    message->minor_version = parser->http_minor;
    message->content_length = has_length ? (int64_t)parser->content_length : HTTP_NO_CONTENT_LENGTH;
    message->keep_alive = llhttp_should_keep_alive(parser);
    message->upgrade = parser->upgrade;
    if (is_bodiless_response(message))
        return SKIP_BODY;

    message->chunked = parser->flags & F_CHUNKED;
    if (message->chunked)
        message->part = HTTP_PART_CHUNK_SIZE;
    else
        message->part = has_length ? HTTP_PART_BODY : HTTP_PART_BODY_UNTIL_CLOSE;
    return 0;
}

static int on_chunk_size(llhttp_t *parser)
{
    struct http_message *message = parser->data;

    message->part = parser->content_length > 0 ? HTTP_PART_CHUNK_DATA : HTTP_PART_TRAILERS;
    return parser->content_length > INT64_MAX ? -1 : 0;
}

static int on_body(llhttp_t *parser, const char *data, size_t length)
{
    struct http_message *message = parser->data;

    buffer_append(&message->body, data, length);
    return 0;
}

static int on_complete(llhttp_t *parser)
{
    struct http_message *message = parser->data;

    message->complete = true;
    message->keep_alive = llhttp_should_keep_alive(parser);
    return 0;
}

void http_message_init(struct http_message *message, struct stream *from,
                       struct http_message_options options)
{
    static const llhttp_settings_t callbacks = {
        .on_status = on_reason,
        .on_header_field = on_header_name,
        .on_header_value = on_header_value,
        .on_headers_complete = on_head_complete,
        .on_chunk_header = on_chunk_size,
        .on_body = on_body,
        .on_message_complete = on_complete,
    };

    *message = (struct http_message){.from = from, .options = options};
    llhttp_init(&message->parser, options.type, &callbacks);
    message->parser.data = message;
    /* The caller decides which versions it accepts. llhttp 8 has no function to set this flag. */
    message->parser.lenient_flags |= LENIENT_VERSION;
}

void http_message_done(struct http_message *message)
{
    for (size_t i = 0; i < message->headers.count; i++)
        header_free(message->headers.items[i]);
    list_done(&message->headers);
    buffer_done(&message->body);
    buffer_done(&message->lines);
    free(message->target);
    free(message->reason);
}

static int fail_malformed(struct error *err, const char *problem)
{
    return fail(err, EBADMSG, "bad HTTP: %s", problem);
}

/* The data never extends past the end of the message, so llhttp takes all of it. */
static int run_parser(struct http_message *message, const char *data, size_t length,
                      struct error *err)
{
    llhttp_errno_t result = llhttp_execute(&message->parser, data, length);

    if (result == HPE_OK || result == HPE_PAUSED_UPGRADE)
        return 0;
    if (result == HPE_CB_HEADERS_COMPLETE || result == HPE_CB_CHUNK_HEADER)
        return fail_malformed(err, "the length of the body is too large");
    return fail_malformed(err, llhttp_get_error_reason(&message->parser));
}

/*
 * Saves the target, and hides from llhttp the bytes in it that version 9 rejects. Real clients send
 * UTF-8 there without percent-encoding it.
 */
static int prepare_request_line(struct http_message *message, char *line, struct error *err)
{
    char *target = line + strcspn(line, " ");

    target += strspn(target, " ");

    size_t length = strcspn(target, " ");
    /* llhttp would also accept RTSP and ICE. */
    if (!text_after(target + length + strspn(target + length, " "), PROTOCOL_PREFIX))
        return fail_malformed(err, "the request line names no version of HTTP");
    message->target = xstrndup(target, length);
    for (size_t i = 0; i < length; i++)
        if (!isascii((unsigned char)target[i]) || target[i] == '\t')
            target[i] = TARGET_PLACEHOLDER;
    return 0;
}

/* Leaves one space before the status code, as llhttp requires. */
static int prepare_status_line(char *line, struct error *err)
{
    char *gap = line + strcspn(line, " ");
    const char *code = gap + strspn(gap, " ");

    if (!text_after(line, PROTOCOL_PREFIX) || strspn(code, DIGITS) != 3)
        return fail_malformed(err, "the status line needs a version and a three-digit code");
    memmove(gap + 1, code, strlen(code) + 1);
    return 0;
}

/* Bare LF and folding are harmless in trailers, because those are never passed on. */
static bool is_lenient(const struct http_message *message)
{
    return message->options.lenient || message->part == HTTP_PART_TRAILERS;
}

/* Adds a line that is not empty to the head or the trailers. */
static int add_line(struct http_message *message, char *line, struct error *err)
{
    struct buffer *lines = &message->lines;

    if (isblank((unsigned char)*line)) {
        if (!is_lenient(message) || lines->length == 0)
            return fail_malformed(err, "a folded line");
        lines->length -= strlen(CRLF);
    } else if (message->part == HTTP_PART_HEAD && lines->length == 0) {
        if (message->options.type == HTTP_REQUEST)
            TRY(prepare_request_line(message, line, err));
        else
            TRY(prepare_status_line(line, err));
    } else if (*line == ':') {
        return fail_malformed(err, "a header has no name");
    }
    buffer_printf(lines, "%s" CRLF, line);
    return 0;
}

/* Parses the head or the trailers, once the empty line after them has arrived. */
static int parse_lines(struct http_message *message, struct error *err)
{
    AUTO_BUFFER struct buffer lines = message->lines;

    message->lines = (struct buffer){0};
    message->lines_length = 0;
    buffer_printf(&lines, CRLF);
    /* Without this, llhttp 9 rejects a Content-Length among the trailers, and llhttp 8 does not. */
    llhttp_set_lenient_chunked_length(&message->parser, message->part == HTTP_PART_TRAILERS);
    return run_parser(message, lines.data, lines.length, err);
}

static int handle_head_line(struct http_message *message, char *line, struct error *err)
{
    if (*line)
        return add_line(message, line, err);
    if (message->lines.length > 0)
        return parse_lines(message, err);
    /* Some peers send an extra line ending after the previous message. */
    if (message->lines_length > strlen(CRLF) && !message->options.lenient)
        return fail_malformed(err, "the head is empty");
    return 0;
}

/* Drops the padding and the extensions that may follow the size. */
static int handle_chunk_size_line(struct http_message *message, const char *line, struct error *err)
{
    size_t digits = strspn(line, DIGITS "abcdefABCDEF");

    if (line[digits] && line[digits] != ';' && line[digits] != ' ')
        return fail_malformed(err, "a chunk's size is not a hexadecimal number");
    message->lines_length = 0;
    TRY(run_parser(message, line, digits, err));
    return run_parser(message, CRLF, strlen(CRLF), err);
}

static int handle_line(struct http_message *message, char *line, struct error *err)
{
    switch (message->part) {
    case HTTP_PART_HEAD:
        return handle_head_line(message, line, err);
    case HTTP_PART_CHUNK_SIZE:
        return handle_chunk_size_line(message, line, err);
    case HTTP_PART_CHUNK_END:
        if (*line)
            return fail_malformed(err, "a chunk is longer than its size says");
        message->part = HTTP_PART_CHUNK_SIZE;
        return run_parser(message, CRLF, strlen(CRLF), err);
    default:
        return *line ? add_line(message, line, err) : parse_lines(message, err);
    }
}

/* Whether the peer speaks another protocol, in which case a line ending may never come. */
static bool cannot_be_status_line(const struct http_message *message, struct bytes start)
{
    const char *data = start.data;

    return message->options.type == HTTP_RESPONSE && message->part == HTTP_PART_HEAD &&
           message->lines.length == 0 && *data != '\r' &&
           memcmp(data, PROTOCOL_PREFIX, MIN(start.length, strlen(PROTOCOL_PREFIX))) != 0;
}

/* Parses the first line of `input`. Sets `*used` to 0 if the line is not complete yet. */
static int parse_line(struct http_message *message, struct bytes input, size_t *used,
                      struct error *err)
{
    size_t room = message->options.max_head_length - message->lines_length;
    const char *start = input.data, *end = memchr(start, '\n', MIN(input.length, room));

    *used = 0;
    if (!end && input.length >= room)
        return fail(err, EBADMSG, "bad HTTP: %s is longer than %zu bytes",
                    message->head_complete ? "a chunk's size line or the trailer" : "the head",
                    message->options.max_head_length);
    if (!end && cannot_be_status_line(message, input))
        return fail_malformed(err, "the status line needs a version and a three-digit code");
    if (!end)
        return 0;

    *used = end + 1 - start;
    message->lines_length += *used;
    if (end > start && end[-1] == '\r')
        end--;
    else if (!is_lenient(message))
        return fail_malformed(err, "a line ends without a carriage return");
    for (const char *byte = start; byte < end; byte++)
        if (iscntrl((unsigned char)*byte) && *byte != '\t')
            return fail_malformed(err, "a stray control character");

    AUTO_FREE char *line = xstrndup(start, end - start);
    return handle_line(message, line, err);
}

/* Parses a line or a run of body bytes from the start of `input`, and sets `*used` to its size. */
static int parse_next(struct http_message *message, struct bytes input, size_t *used,
                      struct error *err)
{
    uint64_t expected = message->parser.content_length; /* llhttp counts this down */

    switch (message->part) {
    case HTTP_PART_BODY_UNTIL_CLOSE:
        *used = input.length;
        return run_parser(message, input.data, *used, err);
    case HTTP_PART_BODY:
    case HTTP_PART_CHUNK_DATA:
        *used = MIN(input.length, expected);
        if (message->chunked && *used == expected)
            message->part = HTTP_PART_CHUNK_END;
        return run_parser(message, input.data, *used, err);
    default:
        return parse_line(message, input, used, err);
    }
}

/* Consumes the stream's input, up to an incomplete line or the end of the message. */
static int parse_input(struct http_message *message, struct error *err)
{
    struct buffer *input = &message->from->input;
    size_t offset = 0, used = 0;

    do {
        if (message->complete || offset == input->length)
            break;
        TRY(parse_next(message, (struct bytes){input->data + offset, input->length - offset}, &used,
                       err));
        offset += used;
    } while (used > 0);
    buffer_consume(input, offset);
    return 0;
}

int http_message_read_head(struct http_message *message, struct error *err)
{
    TRY(parse_input(message, err));
    while (!message->head_complete) {
        TRY(stream_read_more(message->from, err));
        TRY(parse_input(message, err));
    }
    return 0;
}

int http_message_read_body(struct http_message *message, struct error *err)
{
    bool ended;

    TRY(stream_fill(message->from, &ended, err));
    if (!ended)
        return parse_input(message, err);
    if (message->part != HTTP_PART_BODY_UNTIL_CLOSE)
        return fail(err, ECONNRESET, "the body was cut short");
    message->complete = true;
    return 0;
}

uint64_t http_message_unread_length(const struct http_message *message)
{
    return message->part == HTTP_PART_BODY && !message->complete ? message->parser.content_length
                                                                 : 0;
}

static bool is_named(const struct http_header *header, const char *name)
{
    return strcasecmp(header->name, name) == 0;
}

const char *http_message_header(const struct http_message *message, const char *name)
{
    for (size_t i = 0; i < message->headers.count; i++) {
        const struct http_header *header = message->headers.items[i];

        if (is_named(header, name))
            return header->value;
    }
    return NULL;
}

int http_message_count_headers(const struct http_message *message, const char *name)
{
    int count = 0;

    for (size_t i = 0; i < message->headers.count; i++)
        count += is_named(message->headers.items[i], name);
    return count;
}

void http_message_set_header(struct http_message *message, const char *name, const char *value)
{
    AUTO_LIST struct list old_headers = message->headers;

    message->headers = (struct list){0};
    for (size_t i = 0; i < old_headers.count; i++) {
        if (is_named(old_headers.items[i], name))
            header_free(old_headers.items[i]);
        else
            list_add(&message->headers, old_headers.items[i]);
    }
    if (value)
        http_message_add_header(message, name, value);
}
