#include "services/api/e2b/lifecycle.h"

#include "common/no_capacity.h"
#include "common/shape.h"
#include "db/template_views.h"
#include "lib/alloc.h"
#include "services/api/e2b/identity.h"
#include "services/api/e2b/network.h"
#include "services/api/e2b/snapshots.h"
#include "services/api/e2b/views.h"
#include "services/api/http/idempotency.h"
#include "services/api/sandboxes/actions.h"
#include "services/api/sandboxes/create.h"
#include "services/api/sandboxes/operations.h"
#include "services/api/templates/templates.h"

#define DEFAULT_TEMPLATE "base"
#define DEFAULT_TIMEOUT_S 300
#define MAX_TERM_S (100LL * 366 * 24 * 3600)
#define MIN_RETENTION_S 3600

static int read_timeout(const struct input *body, enum presence presence, int64_t *timeout_ms,
                        struct error *err)
{
    int64_t seconds = DEFAULT_TIMEOUT_S;

    TRY(input_integer(body, "timeout", presence, 0, MAX_TERM_S, &seconds, err));
    *timeout_ms = SECONDS(seconds);
    return 0;
}

static int read_retention(const struct input *body, int64_t *retention_ms, struct error *err)
{
    int64_t seconds = 0;

    TRY(input_integer(body, "pausedRetentionSeconds", FIELD_OPTIONAL, MIN_RETENTION_S, MAX_TERM_S,
                      &seconds, err));
    *retention_ms = SECONDS(seconds);
    return 0;
}

/* Sets `*auto_resume` to whether traffic should resume the paused sandbox. */
static int read_term(const struct input *body, struct sandbox_term *term, bool *auto_resume,
                     struct error *err)
{
    bool pauses = false, keeps_memory = true, resumes = false;
    struct input resume;

    TRY(read_timeout(body, FIELD_OPTIONAL, &term->length_ms, err));
    TRY(read_retention(body, &term->retention_ms, err));
    TRY(input_boolean(body, "autoPause", &pauses, err));
    TRY(input_boolean(body, "autoPauseMemory", &keeps_memory, err));
    TRY(input_object(body, "autoResume", &resume, err));
    TRY(input_boolean(&resume, "enabled", &resumes, err));
    if (resumes && !keeps_memory)
        return input_refuse(body, "autoResume", err, "needs autoPauseMemory");
    if (pauses)
        term->action = keeps_memory ? TIMER_ACTION_SUSPEND : TIMER_ACTION_STOP;
    else
        term->action = TIMER_ACTION_DELETE;
    *auto_resume = resumes;
    return 0;
}

/*
 * Passes on the result of starting a sandbox. Harbor waits and retries if a 429 has this text, so
 * it is added wherever the end of another sandbox would make room.
 */
static int translate_no_room(struct request *request, int result, struct error *err)
{
    if (result >= 0 ||
        (request->refusal != QUOTA_EXCEEDED && !text_after(err->message, NODES_ARE_FULL)))
        return result;
    return refuse(request, err, QUOTA_EXCEEDED,
                  "the maximum number of concurrent sandboxes has been reached: %s", err->message);
}

/* A template that was built without a maximum can be started at any size. */
static int check_size(const struct input *body, const char *template, struct error *err)
{
    AUTO_ROWS struct release_row *release = NULL;
    json_auto_t *options = NULL;
    int64_t size;

    if (!input_get(body, "cpuCount") && !input_get(body, "memoryMB"))
        return 0;
    TRY(template_resolve(body->request, template, &release, err));
    TRY(db_template_get_e2b_options(release->org_id, release->name, release->digest, &options,
                                    err));
    TRY(input_integer(body, "cpuCount", FIELD_OPTIONAL, 1,
                      json_get_integer(options, "maxCpuCount") ?: MAX_VCPUS, &size, err));
    return input_integer(body, "memoryMB", FIELD_OPTIONAL, MIN_MEMORY_MIB,
                         json_get_integer(options, "maxMemoryMB") ?: MAX_MEMORY_MIB, &size, err);
}

/* Builds a native create request. An E2B template id is the template's name. */
static json_t *native_create(const struct input *body, const char *template, json_t *policy,
                             bool resumes)
{
    return json_pack("{s:s,s:O*,s:O*,s:O,s:{s:O*,s:O*},s:{s:{s:[s*]}}}", "template", template,
                     "env", input_get(body, "envVars"), "metadata", input_get(body, "metadata"),
                     "network_policy", policy, "resources", "vcpu", input_get(body, "cpuCount"),
                     "memory_mib", input_get(body, "memoryMB"), "auto_lifecycle", "wake", "on",
                     resumes ? "access" : NULL);
}

static int commit_create(struct request *request, struct operation *operation, const char *template,
                         struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_NETWORK struct e2b_network network = {0};
    struct sandbox_term term;
    bool resumes = false;

    TRY(e2b_refuse_unsupported(&body, TEXTS("mcp", "volumeMounts", "iam"), err));
    TRY(read_term(&body, &term, &resumes, err));
    TRY(e2b_network_read(&body, &network, err));

    json_auto_t *native = native_create(&body, template, network.policy, resumes);
    struct create_request creation = {{request, native}, &term, network.settings};
    int result = check_size(&body, template, err);
    if (result == 0)
        result = create_commit(&creation, operation, err);
    if (result >= 0 || request->refusal != NOT_FOUND)
        return result;

    /* E2B also accepts a snapshot as a template. */
    struct error unknown_template = *err;
    bool is_snapshot;
    TRY(e2b_substitute_snapshot(request, native, &is_snapshot, err));
    if (!is_snapshot)
        return refuse(request, err, NOT_FOUND, "%s", unknown_template.message);
    request_set_refusal(request, NOT_REFUSED);
    return create_commit(&creation, operation, err);
}

static int reply_connection(struct request *request, unsigned status, const char *sandbox_id,
                            const char *template, struct error *err)
{
    json_t *view;

    TRY(e2b_connection_view(request, sandbox_id, template, &view, err));
    return reply_json(request, status, view);
}

int e2b_create(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    const char *template = DEFAULT_TEMPLATE;
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};
    struct operation operation;
    bool is_committed;

    TRY(input_text(&body, "templateID", FIELD_OPTIONAL, MAX_REFERENCE_LENGTH, &template, err));
    TRY(create_assign_ids(request, &idempotency, &operation, &is_committed, err));
    if (!is_committed)
        TRY(translate_no_room(request, commit_create(request, &operation, template, err), err));
    TRY(translate_no_room(request, create_await(request, &operation, err), err));
    return reply_connection(request, 201, operation.sandbox_id.text, template, err);
}

int e2b_connect(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_ROWS struct e2b_sandbox_row *row = NULL;
    bool keeps_memory = true;
    int64_t timeout_ms;
    struct id id;

    TRY(e2b_refuse_unsupported(&body, TEXTS("cpuCount", "memoryMB"), err));
    TRY(read_timeout(&body, FIELD_OPTIONAL, &timeout_ms, err));
    TRY(input_boolean(&body, "memory", &keeps_memory, err));
    TRY(e2b_load(request, &id, &row, err));

    bool was_running = row->is_running, changed;
    bool boots = row->desired == STATE_STOPPED || (!was_running && !keeps_memory);
    if (!was_running || row->state != STATE_RUNNING)
        TRY(translate_no_room(
            request, operation_run(request, id, boots ? OP_START : OP_RESTORE, NULL, NULL, err),
            err));
    /* A sandbox from the native API has no term, and connecting does not give it one. */
    if (row->has_term)
        TRY(db_sandbox_restart_term(request->org_id.text, id.text, timeout_ms, !was_running,
                                    &changed, err));
    return reply_connection(request, was_running ? 200 : 201, id.text, row->template, err);
}

int e2b_kill(struct request *request, struct error *err)
{
    struct id id;

    TRY(e2b_read_sandbox_id(request, &id, err));
    TRY(operation_run(request, id, OP_DELETE, NULL, NULL, err));
    return reply_no_content(request);
}

int e2b_pause(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_ROWS struct e2b_sandbox_row *row = NULL;
    bool keeps_memory = true;
    struct id id;

    TRY(input_boolean(&body, "memory", &keeps_memory, err));
    TRY(e2b_load(request, &id, &row, err));
    if (!row->is_running)
        return refuse(request, err, CONFLICT, "the sandbox is already paused");
    TRY(operation_run(request, id, keeps_memory ? OP_SUSPEND : OP_STOP, NULL, NULL, err));
    return reply_no_content(request);
}

int e2b_fork(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    json_auto_t *forks = json_array();
    json_auto_t *result = NULL;
    AUTO_ROWS struct e2b_sandbox_row *row = NULL;
    int64_t count = 1, timeout_ms;
    json_t *child;
    size_t index;
    struct id id;

    TRY(read_timeout(&body, FIELD_OPTIONAL, &timeout_ms, err));
    TRY(input_integer(&body, "count", FIELD_OPTIONAL, 1, MAX_COPIES, &count, err));
    TRY(e2b_load(request, &id, &row, err));

    json_auto_t *arguments =
        json_pack("{s:I,s:I}", "count", (json_int_t)count, "term_ms", (json_int_t)timeout_ms);
    TRY(operation_run(request, id, OP_FORK, arguments, &result, err));
    json_array_foreach (json_object_get(result, "sandbox_ids"), index, child) {
        json_t *view;

        TRY(e2b_connection_view(request, json_string_value(child), row->template, &view, err));
        json_array_append_new(forks, json_pack("{s:o}", "sandbox", view));
    }
    return reply_json(request, 201, TAKE(forks));
}

int e2b_set_timeout(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    int64_t timeout_ms;
    struct id id;
    bool is_running;

    TRY(read_timeout(&body, FIELD_REQUIRED, &timeout_ms, err));
    TRY(e2b_read_sandbox_id(request, &id, err));
    TRY(db_sandbox_restart_term(request->org_id.text, id.text, timeout_ms, true, &is_running, err));
    return is_running ? reply_no_content(request)
                      : refuse(request, err, NOT_FOUND, "there is no running sandbox %s",
                               request_parameter(request, "sandbox"));
}

int e2b_set_retention(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_ROWS struct e2b_sandbox_row *row = NULL;
    int64_t retention_ms;
    struct id id;

    TRY(read_retention(&body, &retention_ms, err));
    TRY(e2b_load(request, &id, &row, err));
    TRY(db_sandbox_set_retention(id.text, retention_ms, err));
    return reply_no_content(request);
}
