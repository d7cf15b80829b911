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

static json_t *base_view(const char *kind, json_t *name, struct shape shape)
{
    return json_pack("{s:o,s:{s:I,s:I,s:I}}", kind, name, "resources", "vcpu", shape.vcpu,
                     "memory_mib", shape.memory_mib, "disk_mib", shape.disk_mib);
}

/* Adds what a stage's first sandbox starts from, or null if that is another stage. */
static int add_base(struct request *request, const json_t *from, int64_t free_mib, json_t *bases,
                    struct error *err)
{
    const char *snapshot_id = json_get_text(from, "snapshot_id");
    AUTO_ROWS struct snapshot_source_row *snapshot = NULL;
    AUTO_ROWS struct release_row *release = NULL;
    json_t *base = json_null();

    if (snapshot_id) {
        TRY(db_snapshot_get_source(request->org_id.text, snapshot_id, &snapshot, err));
        if (!snapshot)
            return refuse(request, err, NOT_FOUND, "there is no snapshot %s that is ready",
                          snapshot_id);
        base = base_view("snapshot_id", json_string(snapshot->id),
                         (struct shape){snapshot->vcpu, snapshot->memory_mib, snapshot->disk_mib});
    } else if (!json_is_integer(json_object_get(from, "stage"))) {
        const char *reference = json_get_text(from, "template") ?: IMPORTER_TEMPLATE;

        TRY(template_resolve(request, reference, &release, err));

        /* If the steps fit on the base's disk, the space that is added to it is left free. */
        int64_t disk_mib =
            release->disk_mib + MIN(MAX(free_mib, 0), MAX_DISK_MIB - release->disk_mib);
        base = base_view("template",
                         json_sprintf("%.*s@sha256:%s", (int)template_name_length(reference),
                                      reference, release->digest),
                         (struct shape){release->vcpu, release->memory_mib, disk_mib});
    }
    json_array_append_new(bases, base);
    return 0;
}

/* Replies with the recipe, and the base of each of its stages. The recipe itself is the last. */
static int job_get(struct request *request, struct error *err)
{
    AUTO_ROWS struct build_job_row *job = NULL;
    json_auto_t *bases = json_array();

    TRY(db_build_get_job(request->attempt_id.text, &job, err));
    if (!job)
        return refuse(request, err, UNAUTHORIZED, "the attempt is over");

    const json_t *stages = json_object_get(job->recipe, "stages");
    int64_t free_mib = json_get_integer(json_object_get(job->recipe, "e2b"), "minFreeDiskMb");
    for (size_t i = 0; i <= json_array_size(stages); i++)
        TRY(add_base(request, json_object_get(json_array_get(stages, i) ?: job->recipe, "from"),
                     free_mib, bases, err));
    return reply_json(request, 200,
                      json_pack("{s:O,s:I,s:O}", "recipe", job->recipe, "attempt", job->attempts,
                                "bases", bases));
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

/* Starts reading a file in another of the build's sandboxes. */
static int open_file(struct agent_connection *connection, struct target *target,
                     const struct input *input, struct error *err)
{
    struct request *request = input->request;
    AUTO_ROWS struct build_owner_row *build = NULL;
    struct place place = {.user = "0"};
    const char *sandbox_id;

    TRY(input_text(input, "sandbox_id", FIELD_REQUIRED, MAX_KEY_LENGTH, &sandbox_id, err));
    TRY(input_text(input, "path", FIELD_REQUIRED, MAX_PATH_LENGTH, &place.path, err));
    TRY(db_build_get_owner(request->attempt_id.text, sandbox_id, &build, err));
    if (!build || !build->owns_sandbox)
        return refuse(request, err, FORBIDDEN, "a build token is for that build's own sandboxes");
    TRY(target_find(request, sandbox_id, target, err));
    TRY(agent_connection_open(connection, request, target, err));
    return agent_connection_call(connection, MESSAGE(file_read, &place), TYPE(done), err);
}

/*
 * Writes a context or a file to the command's standard input. It is not an error here if the
 * command stops reading, because its exit status will say why.
 */
static int send_input(struct process_reader *reader, const struct input *origin, struct error *err)
{
    const char *context = json_get_text(origin->object, "context");
    AUTO_TARGET struct target sandbox = {USE_COMMAND};
    AUTO_AGENT_CONNECTION struct agent_connection source = {0};
    AUTO_AGENT_CONNECTION struct agent_connection guest = {0};

    TRY(context ? context_open(&source, reader->request, context, err)
                : open_file(&source, &sandbox, origin, err));
    TRY(agent_connection_open(&guest, reader->request, reader->target, err));
    for (bool ended = false; !ended;) {
        TRY(agent_connection_next(&source, TYPE(chunk), &ended, err));

        struct process_input input = {reader->process_id, .close = ended};
        if (!ended)
            input.data = ((const struct chunk *)source.frame)->data;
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
 * Runs a command like `:exec`, but its `input` is a context or another sandbox's file, and its
 * output goes to the build's log, so that neither passes through the builder. Any process that it
 * leaves running is killed.
 */
static int command_run(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_TARGET struct target target = {USE_COMMAND};
    AUTO_COMMAND_REQUEST struct command_request invocation = {0};
    AUTO_BUILD_OUTPUT struct build_output output = {request->attempt_id.text};
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    struct id id = id_new("proc_");
    struct input input;

    TRY(target_find(request, request_parameter(request, "sandbox_id"), &target, err));
    TRY(command_request_read(request, &target, &invocation, err));
    TRY(input_object(&body, "input", &input, err));
    invocation.start.process_id = id.text;
    invocation.start.keep_input_open = input.object != NULL;

    AUTO_PROCESS_READER struct process_reader reader = {request, &target, id.text,
                                                        &invocation.start};
    TRY(process_reader_attach(&reader, err));
    if (input.object)
        TRY(send_input(&reader, &input, err));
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
