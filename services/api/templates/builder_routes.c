#include "services/api/templates/builder_routes.h"

#include <sys/param.h>

#include "common/security/build_token.h"
#include "common/shape.h"
#include "db/builds.h"
#include "db/snapshots.h"
#include "services/api/guest/command_request.h"
#include "services/api/guest/process_output.h"
#include "services/api/templates/build_contexts.h"
#include "services/api/templates/build_log.h"
#include "services/api/templates/templates.h"

#define FLUSH_DELAY_MS 100
#define MAX_KEY_LENGTH 64

/* Replies with the recipe, and the release that the build's first sandbox starts from. */
static int job_get(struct request *request, struct error *err)
{
    AUTO_ROWS struct build_job_row *job = NULL;
    AUTO_ROWS struct release_row *base = NULL;

    TRY(db_build_get_job(request->attempt_id.text, &job, err));
    if (!job)
        return refuse(request, err, UNAUTHORIZED, "the attempt is over");
    TRY(template_resolve(request, job->base_template ?: IMPORTER_TEMPLATE, &base, err));

    /* If the steps fit on the base's disk, the space that is added to it is left free. */
    int64_t free_mib = json_get_integer(json_object_get(job->recipe, "e2b"), "minFreeDiskMb");
    int64_t disk_mib = base->disk_mib + MIN(MAX(free_mib, 0), MAX_DISK_MIB - base->disk_mib);
    return reply_json(
        request, 200,
        json_pack("{s:O,s:I,s:o,s:{s:I,s:I,s:I}}", "recipe", job->recipe, "attempt", job->attempts,
                  "template", json_sprintf("%s@sha256:%s", base->name, base->digest), "resources",
                  "vcpu", base->vcpu, "memory_mib", base->memory_mib, "disk_mib", disk_mib));
}

static int log_post(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    const char *message;

    TRY(input_text(&body, "message", FIELD_REQUIRED, JSON_BODY, &message, err));
    TRY(build_log_note(request->attempt_id.text, message, err));
    return reply_ok(request);
}

/* Replies with the snapshot that a step with this cache key produced, or with an empty object. */
static int cache_get(struct request *request, struct error *err)
{
    AUTO_ROWS struct cached_step_row *step = NULL;

    TRY(db_snapshot_use_cached_step(request->org_id.text, request_parameter(request, "key"), &step,
                                    err));
    if (!step)
        return reply_json(request, 200, json_object());
    return reply_json(
        request, 200,
        json_pack("{s:s,s:b}", "snapshot_id", step->snapshot_id, "released", step->is_released));
}

/*
 * Writes a context to the command's standard input. It is not an error here if the command stops
 * reading, because its exit status will say why.
 */
static int send_context(struct process_reader *reader, const char *hash, struct error *err)
{
    AUTO_AGENT_CONNECTION struct agent_connection store = {0};
    AUTO_AGENT_CONNECTION struct agent_connection guest = {0};

    TRY(context_open(&store, reader->request, hash, err));
    TRY(agent_connection_open(&guest, reader->request, reader->target, err));
    for (bool ended = false; !ended;) {
        TRY(agent_connection_next(&store, TYPE(chunk), &ended, err));

        struct process_input input = {reader->process_id, .close = ended};
        if (!ended)
            input.data = ((const struct chunk *)store.frame)->data;
        if (agent_connection_call(&guest, MESSAGE_OF(process_input, &input), TYPE(done), err) < 0)
            return RECORD_AS(failure, guest.frame) ? 0 : failed(err);
    }
    return 0;
}

static int log_until_exit(struct process_reader *reader, struct build_output *output,
                          struct error *err)
{
    for (int64_t flush_at = NO_DEADLINE;;) {
        int result = process_reader_next(reader, flush_at, err);
        const struct process_output *printed = RECORD_AS(process_output, reader->connection.frame);

        if (result < 0 && result != -ETIMEDOUT)
            return result;
        if (result == 0 && RECORD_AS(process_exited, reader->connection.frame))
            return build_output_finish(output, err);
        if (result == 0 && reader->rewound)
            return refuse(reader->request, err, SERVICE_UNAVAILABLE, "the sandbox lost its VM");
        if (result == 0 && printed) {
            build_output_add(output, printed->data);
            flush_at = flush_at == NO_DEADLINE ? deadline_in(FLUSH_DELAY_MS) : flush_at;
        }
        if (now_ms() >= flush_at) {
            TRY(build_output_flush(output, err));
            flush_at = NO_DEADLINE;
        }
    }
}

/*
 * Runs a command like `:exec`, but its input is a `context` and its output goes to the build's log,
 * so that neither passes through the builder. Any process that it leaves running is killed.
 */
static int command_run(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_TARGET struct target target = {USE_COMMAND};
    AUTO_COMMAND_REQUEST struct command_request invocation = {0};
    AUTO_BUILD_OUTPUT struct build_output output = {request->attempt_id.text};
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    struct id id = id_new("proc_");
    const char *context = NULL;

    TRY(target_find(request, request_parameter(request, "sandbox_id"), &target, err));
    TRY(command_request_read(request, &target, &invocation, err));
    TRY(input_text(&body, "context", FIELD_OPTIONAL, MAX_KEY_LENGTH, &context, err));
    invocation.start.process_id = id.text;
    invocation.start.keep_input_open = context != NULL;

    AUTO_PROCESS_READER struct process_reader reader = {request, &target, id.text,
                                                        &invocation.start};
    TRY(process_reader_attach(&reader, err));
    if (context)
        TRY(send_context(&reader, context, err));
    TRY(log_until_exit(&reader, &output, err));
    TRY(agent_connection_open(&connection, request, &target, err));
    TRY(agent_connection_call(&connection, MESSAGE(process_signal, id.text, .kill_tree = true),
                              TYPE(done), err));

    const struct process_exited *end = reader.connection.frame;
    return reply_json(request, 200,
                      json_pack("{s:I,s:b,s:b,s:o}", "exit_code", end->exit_code, "timed_out",
                                end->timed_out, "out_of_memory", end->out_of_memory, "last_output",
                                json_text(output.tail.data ?: "")));
}

/* clang-format off */
const struct route builder_routes[] = {
    {"GET",  "/builder/job", job_get, BUILDER},
    {"POST", "/builder/log", log_post, BUILDER, JSON_BODY},
    {"GET",  "/builder/cache/{key}", cache_get, BUILDER},
    {"POST", "/builder/sandboxes/{sandbox_id}:run", command_run, BUILDER, JSON_BODY},
    {0},
};
/* clang-format on */
