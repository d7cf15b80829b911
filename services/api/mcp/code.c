#include "services/api/mcp/code.h"

#include <string.h>

#include "lib/alloc.h"
#include "services/api/guest/interpreter.h"
#include "services/api/ports/proxy.h"
#include "services/api/ports/response_parser.h"

#define MAX_LINE_LENGTH MIB(16)
#define MAX_IMAGES 4

struct cell_output {
    struct excerpt text;
    json_t *images;
};

static void cell_output_done(struct cell_output *output)
{
    excerpt_done(&output->text);
    json_decref(output->images);
}

static void add_line(struct cell_output *output, const char *text)
{
    excerpt_add_text(&output->text, text);
    excerpt_add_text(&output->text, text ? "\n" : NULL);
}

static void add_result(struct cell_output *output, const json_t *result)
{
    const char *format = json_get_text(result, "png") ? "png" : "jpeg",
               *image = json_get_text(result, format);

    if (!image)
        add_line(output, json_get_text(result, "text"));
    else if (json_array_size(output->images) == MAX_IMAGES || strlen(image) > MAX_IMAGE_SIZE)
        add_line(output, "[… an image is left out …]");
    else
        json_array_append_new(output->images, json_pack("{s:s,s:s,s:s+}", "type", "image", "data",
                                                        image, "mimeType", "image/", format));
}

static void parse_lines(struct cell_output *output, struct buffer *body)
{
    for (const char *end; (end = memchr(body->data ?: "", '\n', body->length));) {
        json_auto_t *line =
            json_parse_untrusted((struct bytes){body->data, end - body->data}, 0, NULL);
        const char *type = json_get_text(line, "type");

        if (!line)
            add_line(output, "[… a result that is too large is left out …]");
        else if (text_equal(type, "result"))
            add_result(output, line);
        else if (text_equal(type, "error"))
            add_line(output, json_get_text(line, "traceback"));
        else
            excerpt_add_text(&output->text, json_get_text(line, "text"));
        buffer_consume(body, end + 1 - body->data);
    }
}

static int send_cell(const struct tool_call *call, const struct target *target,
                     struct stream *guest, struct error *err)
{
    json_auto_t *cell = json_pack("{s:s,s:s*}", "code", tool_text(call, "code"), "language",
                                  tool_text(call, "language"));
    json_auto_t *environment = interpreter_environment(target);
    AUTO_FREE char *body = json_serialize(cell);
    AUTO_FREE char *request_text =
        xasprintf("POST /execute HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
                  "Content-Type: " JSON_TYPE
                  "\r\nContent-Length: %zu\r\n" INTERPRETER_ENVIRONMENT_HEADER ": %s\r\n\r\n%s",
                  strlen(body), json_string_value(environment), body);

    return stream_write(guest, request_text, strlen(request_text), err);
}

static int read_output(struct request *request, struct stream *guest, struct cell_output *output,
                       struct error *err)
{
    AUTO_HTTP_MESSAGE struct http_message response = {0};
    struct buffer *body = &response.body;
    size_t reserved = 0, old_length = 0;

    TRY(port_response_read_head(request, guest, "POST", &response, err));
    for (;;) {
        /*
         * Reserve for the longest line so far: once as text, once parsed, and once for each image.
         */
        if (body->length > reserved) {
            TRY(request_reserve(request, MEMORY, (body->length - reserved) * (2 + MAX_IMAGES),
                                err));
            reserved = body->length;
        }
        if (response.status == HTTP_STATUS_OK && body->length > old_length &&
            memchr(body->data + old_length, '\n', body->length - old_length))
            parse_lines(output, body);
        if (body->length > MAX_LINE_LENGTH)
            return refuse(request, err, UPSTREAM_ERROR, "a result is over %ld bytes",
                          MAX_LINE_LENGTH);
        if (response.complete)
            break;
        old_length = body->length;
        TRY(port_response_read_body(request, &response, err));
    }
    if (response.status != HTTP_STATUS_OK)
        return refuse(request, err, INVALID_REQUEST, "%s", body->data ?: "");
    return 0;
}

static bool was_rewound(struct request *request, struct target *target)
{
    int64_t timeline = target->timeline;
    struct error err;

    return target_find_again(request, target, &err) == 0 && target->timeline != timeline;
}

/* Closing the connection interrupts the cell, which is how the timeout stops it. */
int mcp_run_code(struct tool_call *call, struct error *err)
{
    struct request *request = call->arguments.request;
    int64_t timeout_s = tool_integer(call, "timeout", DEFAULT_TIMEOUT_S);
    AUTO(cell_output_done) struct cell_output output = {.images = json_array()};
    AUTO_TARGET struct target target = {USE_COMMAND};
    AUTO_PORT_CONNECTION struct port_connection port = {0};

    TRY(target_find(request, call->sandbox_id.text, &target, err));
    if (port_connection_open(&port, request, &target, INTERPRETER_PORT, err) < 0) {
        if (request->guest_errno != ECONNREFUSED)
            return failed(err);
        return refuse(request, err, FAILED_PRECONDITION,
                      "this sandbox has no interpreter; use run_command, or create one with "
                      "the template code-interpreter-v1");
    }

    struct stream *guest = port.agent.stream;
    guest->deadline = deadline_in(SECONDS(timeout_s));
    int result = send_cell(call, &target, guest, err);
    if (result == 0)
        result = read_output(request, guest, &output, err);
    tool_add_excerpt(call, &output.text);
    json_array_extend(call->content, output.images);
    if (result < 0 && now_ms() >= guest->deadline)
        return tool_add_text(call, "Interrupted at its timeout of %ld s.", timeout_s);
    if (result < 0 && was_rewound(request, &target))
        return target_refuse_rewound(request, &target, CONFLICT, err);
    TRY(result);
    return json_array_size(call->content) ? 0 : tool_add_text(call, "Done, with no output.");
}
