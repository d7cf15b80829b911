#include "services/api/guest/exec.h"

#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/digest.h"
#include "schemas/guest.h"
#include "services/api/guest/command_request.h"
#include "services/api/guest/process_output.h"
#include "services/api/http/idempotency.h"

/* Of each stream. The rest is read and dropped, so that the program still runs to its end. */
#define MAX_OUTPUT ((size_t)MIB(16))
/* A multiple of three, so that the pieces of base64 join up. */
#define PIECE_SIZE ((size_t)KIB(48))

struct collected {
    struct buffer stdout_bytes, stderr_bytes;
    bool truncated;
    bool starved; /* of memory; what comes later is dropped too, so that there is no hole */
};

static void collected_done(struct collected *collected)
{
    buffer_done(&collected->stdout_bytes);
    buffer_done(&collected->stderr_bytes);
}

static int collect(struct process_reader *follower, struct collected *collected, struct error *err)
{
    do {
        TRY(process_reader_next_unless_rewound(follower, err));

        const struct process_output *output = RECORD_AS(process_output, follower->link.frame);
        collected->truncated |= RECORD_AS(process_gap, follower->link.frame) != NULL;
        if (!output)
            continue;

        struct buffer *bytes =
            output->stream == OUTPUT_STDERR ? &collected->stderr_bytes : &collected->stdout_bytes;
        size_t length = MIN(output->data.length, MAX_OUTPUT - bytes->length);
        if (collected->starved ||
            share_reserve(&follower->request->http->holding, MEMORY, (int64_t)length, err) < 0) {
            collected->starved = true;
            length = 0;
        }
        buffer_append(bytes, output->data.data, length);
        collected->truncated |= length < output->data.length;
    } while (!RECORD_AS(process_exited, follower->link.frame));
    return 0;
}

static size_t encoded_length(const struct buffer *bytes)
{
    return (bytes->length + 2) / 3 * 4;
}

/* In pieces, so that no second copy of the output is ever held. */
static int write_encoded(struct http *http, struct buffer *bytes, const char *after,
                         struct error *err)
{
    while (bytes->length > 0) {
        AUTO_BUFFER struct buffer encoded = {0};
        size_t length = MIN(bytes->length, PIECE_SIZE);

        base64_encode(&encoded, (struct bytes){bytes->data, length});
        buffer_consume(bytes, length);
        TRY(http_write(http, encoded.data, encoded.length, err));
    }
    return http_write(http, after, strlen(after), err);
}

static int reply_result(struct request *request, const struct process_exited *end,
                        struct collected *collected, struct error *err)
{
    static const char between[] = "\",\"stderr_base64\":\"", after[] = "\"}";
    json_auto_t *summary =
        json_pack("{s:I,s:s,s:b}", "exit_code", (json_int_t)end->exit_code, "status",
                  exit_status_of(end), "output_truncated", collected->truncated);

    exit_reason_add(summary, end);

    AUTO_FREE char *members = json_serialize(summary);
    AUTO_FREE char *before =
        xasprintf("%.*s,\"stdout_base64\":\"", (int)strlen(members) - 1, members);
    size_t length = strlen(before) + encoded_length(&collected->stdout_bytes) + strlen(between) +
                    encoded_length(&collected->stderr_bytes) + strlen(after);
    http_begin(request->http, 200, JSON_TYPE, (int64_t)length);
    TRY(http_write(request->http, before, strlen(before), err));
    TRY(write_encoded(request->http, &collected->stdout_bytes, between, err));
    TRY(write_encoded(request->http, &collected->stderr_bytes, after, err));
    http_end(request->http);
    return 0;
}

static int start(struct process_reader *follower, struct error *err)
{
    char started[64];

    TRY(process_reader_attach(follower, err));
    FORMAT(started, "{\"timeline\":%ld}", follower->timeline);
    return idempotency_save_reply(follower->request, started, err);
}

/* A repeat must not run the command again, even if the agent no longer knows of it. */
static int rejoin(struct process_reader *follower, const json_t *started, struct error *err)
{
    follower->start = NULL;
    follower->has_timeline = true;
    follower->timeline = json_get_integer(started, "timeline");

    int result = process_reader_attach(follower, err);
    if (result < 0 && follower->request->guest_errno == ESRCH)
        return refuse(
            follower->request, err, CONFLICT,
            "the command of this Idempotency-Key has run, and its result is no longer kept");
    return result;
}

int exec_run(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_TARGET struct target target = {USE_COMMAND};
    AUTO_COMMAND_REQUEST struct command_request invocation = {0};
    AUTO_BUFFER struct buffer input = {0};
    AUTO(collected_done) struct collected collected = {0};
    AUTO_IDEMPOTENCY struct idempotency claim = {0};

    TRY(target_find(request, request_parameter(request, "sandbox_id"), &target, err));
    TRY(idempotency_begin(request, &claim, err));

    /* A repeat names the same process, which the agent does not start again. */
    struct id id = id_with_prefix("proc_", claim.uuid.text);
    TRY(command_request_read(request, &target, &invocation, err));
    TRY(input_base64(&body, "stdin_base64", MAY, SIZE_MAX, &input, err));
    invocation.start.process_id = id.text;
    invocation.start.awaited = true;
    invocation.start.input = buffer_bytes(&input);

    AUTO_PROCESS_READER struct process_reader follower = {request, &target, id.text,
                                                          &invocation.start};
    TRY(claim.reply ? rejoin(&follower, claim.reply, err) : start(&follower, err));
    TRY(collect(&follower, &collected, err));

    return reply_result(request, follower.link.frame, &collected, err);
}
