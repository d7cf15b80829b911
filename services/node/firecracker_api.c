#include "services/node/firecracker_api.h"

#include <http_parser.h>
#include <string.h>

#include "services/node/control.h"

#define MAX_BODY_LENGTH KIB(64)

struct reply {
    struct buffer body;
    bool complete;
};

static int on_body(http_parser *parser, const char *data, size_t length)
{
    struct reply *reply = parser->data;

    buffer_append(&reply->body, data, length);
    return reply->body.length > MAX_BODY_LENGTH;
}

static int on_complete(http_parser *parser)
{
    ((struct reply *)parser->data)->complete = true;
    return 0;
}

/* Returns the status. */
static int read_reply(struct stream *control, struct reply *reply, struct error *err)
{
    static const http_parser_settings callbacks = {.on_body = on_body,
                                                   .on_message_complete = on_complete};
    struct buffer *input = &control->input;
    http_parser parser = {.data = reply};

    http_parser_init(&parser, HTTP_RESPONSE);
    while (!reply->complete) {
        TRY(stream_require(control, 1, err));
        buffer_consume(input, http_parser_execute(&parser, &callbacks, input->data, input->length));
        if (parser.http_errno)
            return fail(err, EPROTO, "%s", http_errno_description(parser.http_errno));
    }
    return parser.status_code;
}

static int exchange(struct stream *control, void *argument, struct error *err)
{
    const struct firecracker_request *request = argument;
    AUTO_FREE char *body = json_serialize(request->body);
    AUTO_BUFFER struct buffer text = {0};
    struct reply reply = {0};

    buffer_printf(&text, "%s %s HTTP/1.1\r\nContent-Length: %zu\r\n\r\n%s", request->method,
                  request->path, body ? strlen(body) : 0, body ?: "");
    TRY(stream_write(control, text.data, text.length, err));

    int status = read_reply(control, &reply, err);
    json_auto_t *answer = json_loads(reply.body.data ?: "", 0, NULL);
    buffer_done(&reply.body);
    TRY(status);
    if (status != HTTP_STATUS_OK && status != HTTP_STATUS_NO_CONTENT)
        return fail(err, EIO, "%s", json_get_text(answer, "fault_message") ?: "refused");
    return 0;
}

int firecracker_ask(struct vm *vm, struct firecracker_request request, struct error *err)
{
    int result = control_exchange(
        vm,
        (struct control_exchange){NULL, exchange, &request, request.patience ?: CONTROL_TIMEOUT},
        err);

    json_decref(request.body);
    return result < 0 ? fail_context(err, "Firecracker's %s %s", request.method, request.path) : 0;
}
