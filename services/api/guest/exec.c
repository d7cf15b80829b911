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

/* The limit for each stream. The rest is read and dropped, so that the program can finish. */
#define MAX_OUTPUT ((size_t)MIB(16))
/* A multiple of three, so that the base64 pieces can be concatenated without padding. */
#define PIECE_SIZE ((size_t)KIB(48))

struct collected {
    struct buffer stdout_bytes, stderr_bytes;
    bool truncated;
    bool out_of_memory; /* all later output is dropped too, so that there is no gap */
};

static void collected_done(struct collected *collected)
{
    buffer_done(&collected->stdout_bytes);
    buffer_done(&collected->stderr_bytes);
}

static int collect(struct process_reader *reader, struct collected *collected, struct error *err)
{
    do {
        TRY(process_reader_next_unless_rewound(reader, err));

        const struct process_output *output = RECORD_AS(process_output, reader->connection.frame);
        collected->truncated |= RECORD_AS(process_gap, reader->connection.frame) != NULL;
        if (!output)
            continue;

        struct buffer *bytes =
            output->stream == OUTPUT_STDERR ? &collected->stderr_bytes : &collected->stdout_bytes;
        size_t length = MIN(output->data.length, MAX_OUTPUT - bytes->length);
        if (collected->out_of_memory ||
            share_reserve(&reader->request->http->share, MEMORY, (int64_t)length, err) < 0) {
            collected->out_of_memory = true;
            length = 0;
        }
        buffer_append(bytes, output->data.data, length);
        collected->truncated |= length < output->data.length;
    } while (!RECORD_AS(process_exited, reader->connection.frame));
    return 0;
}

static size_t encoded_length(const struct buffer *bytes)
{
    return (bytes->length + 2) / 3 * 4;
}

/* Encodes in pieces, so that there is never a second copy of the whole output. */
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

static int start(struct process_reader *reader, struct error *err)
{
    char started[64];

    TRY(process_reader_attach(reader, err));
    FORMAT(started, "{\"timeline\":%ld}", reader->timeline);
    return idempotency_save_reply(reader->request, started, err);
}

/* A repeated request must not run the command again, even if the agent has forgotten it. */
static int reattach(struct process_reader *reader, const json_t *started, struct error *err)
{
    reader->start = NULL;
    reader->has_timeline = true;
    reader->timeline = json_get_integer(started, "timeline");

    int result = process_reader_attach(reader, err);
    if (result < 0 && reader->request->guest_errno == ESRCH)
        return refuse(
            reader->request, err, CONFLICT,
            "the command of this Idempotency-Key has run, and its result is no longer kept");
    return result;
}

int exec_run(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_TARGET struct target target = {USE_COMMAND};
    AUTO_COMMAND_REQUEST struct command_request command = {0};
    AUTO_BUFFER struct buffer input = {0};
    AUTO(collected_done) struct collected collected = {0};
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};

    TRY(target_find(request, request_parameter(request, "sandbox_id"), &target, err));
    TRY(idempotency_begin(request, &idempotency, err));

    /* A repeated request derives the same process id, which the agent does not start again. */
    struct id id = id_with_prefix("proc_", idempotency.uuid.text);
    TRY(command_request_read(request, &target, &command, err));
    TRY(input_base64(&body, "stdin_base64", FIELD_OPTIONAL, SIZE_MAX, &input, err));
    command.start.process_id = id.text;
    command.start.awaited = true;
    command.start.input = buffer_bytes(&input);

    AUTO_PROCESS_READER struct process_reader reader = {
        .request = request, .target = &target, .process_id = id.text, .start = &command.start};
    TRY(idempotency.reply ? reattach(&reader, idempotency.reply, err) : start(&reader, err));
    TRY(collect(&reader, &collected, err));

    return reply_result(request, reader.connection.frame, &collected, err);
}
