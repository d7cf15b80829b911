#include "services/node/drivers/firecracker_api.h"

#include <string.h>

#include "lib/net/http_message.h"
#include "services/node/drivers/control_socket.h"

#define MAX_HEAD_LENGTH KIB(64)
#define MAX_BODY_LENGTH KIB(64)

static int read_response(struct http_message *response, struct error *err)
{
    TRY(http_message_read_head(response, err));
    while (!response->complete && response->body.length <= MAX_BODY_LENGTH)
        TRY(http_message_read_body(response, err));
    if (response->body.length > MAX_BODY_LENGTH)
        return fail(err, EPROTO, "the response is longer than %ld bytes", MAX_BODY_LENGTH);
    return 0;
}

static int exchange(struct stream *control, void *argument, struct error *err)
{
    const struct firecracker_request *request = argument;
    AUTO_FREE char *body = json_serialize(request->body);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_HTTP_MESSAGE struct http_message response = {0};

    buffer_printf(&text, "%s %s HTTP/1.1\r\nContent-Length: %zu\r\n\r\n%s", request->method,
                  request->path, body ? strlen(body) : 0, body ?: "");
    TRY(stream_write(control, text.data, text.length, err));

    http_message_init(
        &response, control,
        (struct http_message_options){.type = HTTP_RESPONSE, .max_head_length = MAX_HEAD_LENGTH});
    TRY(read_response(&response, err));
    if (response.status == HTTP_STATUS_OK || response.status == HTTP_STATUS_NO_CONTENT)
        return 0;

    json_auto_t *fault = json_loads(response.body.data ?: "", 0, NULL);
    return fail(err, EIO, "%s", json_get_text(fault, "fault_message") ?: "refused");
}

int firecracker_call(struct vm *vm, struct firecracker_request request, struct error *err)
{
    int result = control_exchange(
        vm,
        (struct control_exchange){
            .run = exchange, .argument = &request, .timeout = request.timeout ?: CONTROL_TIMEOUT},
        err);

    json_decref(request.body);
    return result < 0 ? fail_context(err, "Firecracker's %s %s", request.method, request.path) : 0;
}
