#include "services/api/exec.h"

#include <sys/param.h>

#include "lib/fiber.h"
#include "schemas/guest.h"
#include "services/api/follow.h"
#include "services/api/invocation.h"

/* Of each stream. The rest is read and dropped, so that the program still runs to its end. */
#define MOST_OUTPUT ((size_t)MIB(16))

struct collected {
    struct buffer stdout_bytes, stderr_bytes;
    bool truncated;
};

static void collected_done(struct collected *collected)
{
    buffer_done(&collected->stdout_bytes);
    buffer_done(&collected->stderr_bytes);
}

static int collect(struct follower *follower, struct collected *collected, struct error *err)
{
    do {
        TRY(follower_next(follower, NO_DEADLINE, err));
        if (follower->rewound)
            return refuse(follower->request, err, CONFLICT,
                          "the sandbox was rolled back or recovered while the command ran");

        const struct process_output *output = RECORD_AS(process_output, follower->link.frame);
        collected->truncated |= RECORD_AS(process_gap, follower->link.frame) != NULL;
        if (!output)
            continue;

        struct buffer *bytes =
            output->stream == OUTPUT_STDERR ? &collected->stderr_bytes : &collected->stdout_bytes;
        size_t room = MOST_OUTPUT - bytes->length;
        buffer_append(bytes, output->data.data, MIN(room, output->data.length));
        collected->truncated |= output->data.length > room;
    } while (!RECORD_AS(process_exited, follower->link.frame));
    return 0;
}

int exec_run(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_TARGET struct target target = {FOR_COMMAND};
    AUTO_INVOCATION struct invocation invocation = {0};
    AUTO_BUFFER struct buffer input = {0};
    AUTO(collected_done) struct collected collected = {0};
    struct id id = id_new("proc_");

    TRY(target_find(request, request_parameter(request, "sandbox_id"), &target, err));
    TRY(invocation_read(request, &target, &invocation, err));
    TRY(input_base64(&body, "stdin_base64", MAY, SIZE_MAX, &input, err));
    invocation.start.process_id = id.text;
    invocation.start.input = buffer_bytes(&input);

    AUTO_FOLLOWER struct follower follower = {request, &target, id.text, &invocation.start};
    TRY(follower_attach(&follower, err));
    TRY(collect(&follower, &collected, err));

    const struct process_exited *end = follower.link.frame;
    json_t *result = json_pack("{s:I,s:s,s:o,s:o,s:b}", "exit_code", (json_int_t)end->exit_code,
                               "status", exit_status_of(end), "stdout_base64",
                               json_base64(buffer_bytes(&collected.stdout_bytes)), "stderr_base64",
                               json_base64(buffer_bytes(&collected.stderr_bytes)),
                               "output_truncated", collected.truncated);
    exit_reason_add(result, end);
    collected_done(&collected);
    return reply_json(request, 200, result);
}
