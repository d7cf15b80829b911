#include "services/node/qmp.h"

#include <string.h>

#include "lib/alloc.h"

#define LONGEST_LINE KIB(64)
#define PATIENCE SECONDS(30)

/* Returns 1 for the answer to a command, and 0 for a greeting or an event. */
static int read_line(struct stream *control, struct error *err)
{
    int length = stream_require_mark(control, "\n", LONGEST_LINE, err);

    TRY(length);

    json_auto_t *line = json_loadb(control->input.data, length, 0, NULL);
    const json_t *refusal = json_object_get(line, "error");
    buffer_consume(&control->input, length);
    if (refusal)
        return fail(err, EIO, "%s", json_get_text(refusal, "desc") ?: "refused");
    return json_object_get(line, "return") != NULL;
}

static int exchange(struct stream *control, const char *command, json_t *arguments,
                    struct error *err)
{
    json_auto_t *request = json_pack("{s:s,s:O*}", "execute", command, "arguments", arguments);
    AUTO_FREE char *text = json_serialize(request);
    int answered;

    control->deadline = deadline_in(PATIENCE);
    TRY(stream_write(control, text, strlen(text), err));
    while ((answered = read_line(control, err)) == 0)
        continue;
    return answered < 0 ? answered : 0;
}

int qmp_execute(struct vm *vm, const char *command, json_t *arguments, struct error *err)
{
    json_auto_t *owned = arguments;
    int result = 0;

    if (!vm->control)
        result =
            vm_connect_control(vm, err) ?: exchange(vm->control, "qmp_capabilities", NULL, err);
    result = result ?: exchange(vm->control, command, owned, err);
    if (result == 0)
        return 0;
    /* A late answer would be taken for the next command's. */
    release_stream(&vm->control);
    return fail_context(err, "QEMU's %s", command);
}
