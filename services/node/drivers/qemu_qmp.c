#include "services/node/drivers/qemu_qmp.h"

#include <string.h>

#include "lib/alloc.h"
#include "services/node/drivers/control_socket.h"

#define MAX_LINE_LENGTH KIB(64)

/* Reads one message. `is_response` is set to false for QEMU's greeting and for events. */
static int read_message(struct stream *control, bool *is_response, struct error *err)
{
    size_t length;

    TRY(stream_require_delimiter(control, "\n", MAX_LINE_LENGTH, &length, err));

    json_auto_t *line = json_parse_untrusted((struct bytes){control->input.data, length}, 0, NULL);
    const json_t *error = json_object_get(line, "error");
    buffer_consume(&control->input, length);
    if (error)
        return fail(err, EIO, "%s", json_get_text(error, "desc") ?: "refused");
    *is_response = json_object_get(line, "return") != NULL;
    return 0;
}

static int exchange(struct stream *control, void *request, struct error *err)
{
    AUTO_FREE char *text = json_serialize(request);

    TRY(stream_write(control, text, strlen(text), err));
    for (bool is_response = false; !is_response;)
        TRY(read_message(control, &is_response, err));
    return 0;
}

static int negotiate_capabilities(struct stream *control, struct error *err)
{
    json_auto_t *request = json_pack("{s:s}", "execute", "qmp_capabilities");

    return exchange(control, request, err);
}

int qmp_execute_within(struct vm *vm, const char *command, json_t *arguments, int64_t timeout,
                       struct error *err)
{
    json_auto_t *request = json_pack("{s:s,s:o*}", "execute", command, "arguments", arguments);
    struct control_exchange qmp = {.handshake = negotiate_capabilities,
                                   .run = exchange,
                                   .argument = request,
                                   .timeout = timeout};

    if (control_exchange(vm, qmp, err) < 0)
        return fail_context(err, "QEMU's %s", command);
    return 0;
}

int qmp_execute(struct vm *vm, const char *command, json_t *arguments, struct error *err)
{
    return qmp_execute_within(vm, command, arguments, CONTROL_TIMEOUT, err);
}
