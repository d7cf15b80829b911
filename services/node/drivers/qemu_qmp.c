#include "services/node/drivers/qemu_qmp.h"

#include <string.h>

#include "lib/alloc.h"
#include "services/node/drivers/control_socket.h"

#define MAX_LINE_LENGTH KIB(64)

/* Returns 1 for the answer to a command, and 0 for a greeting or an event. */
static int read_line(struct stream *control, struct error *err)
{
    size_t length;

    TRY(stream_require_delimiter(control, "\n", MAX_LINE_LENGTH, &length, err));

    json_auto_t *line = json_parse_untrusted((struct bytes){control->input.data, length}, 0, NULL);
    const json_t *error = json_object_get(line, "error");
    buffer_consume(&control->input, length);
    if (error)
        return fail(err, EIO, "%s", json_get_text(error, "desc") ?: "refused");
    return json_object_get(line, "return") != NULL;
}

static int exchange(struct stream *control, void *request, struct error *err)
{
    AUTO_FREE char *text = json_serialize(request);
    int answered;

    TRY(stream_write(control, text, strlen(text), err));
    while ((answered = read_line(control, err)) == 0)
        continue;
    return answered < 0 ? answered : 0;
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

    if (control_exchange(
            vm, (struct control_exchange){negotiate_capabilities, exchange, request, timeout},
            err) < 0)
        return fail_context(err, "QEMU's %s", command);
    return 0;
}

int qmp_execute(struct vm *vm, const char *command, json_t *arguments, struct error *err)
{
    return qmp_execute_within(vm, command, arguments, CONTROL_TIMEOUT, err);
}
