#include "services/builder/build.h"

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "services/builder/finalize.h"
#include "services/builder/image.h"
#include "services/builder/inputs.h"
#include "services/builder/mounts.h"
#include "services/builder/sandbox.h"
#include "services/builder/shell.h"
#include "services/builder/steps.h"
#include "services/builder/variables.h"

/*
 * Increment this when the same step would produce a different result. That invalidates the cache.
 */
#define CACHE_VERSION 5
/* How long to wait for the base, which may be a built-in template that is built on first use. */
#define BASE_TIMEOUT MINUTES(30)

/* RELEASED means that the step is cached and has already been published as a release. */
enum cache_status { NOT_CACHED, CACHED, RELEASED };

static bool is_set(const json_t *object, const char *flag)
{
    return json_is_true(json_object_get(object, flag));
}

static const char *origin_name(const struct origin *origin)
{
    return *origin->snapshot_id.text ? origin->snapshot_id.text : origin->template;
}

/*
 * Computes the cache key of the step that `work` describes, and looks it up. Takes ownership of
 * `work`. If the step is cached, its snapshot becomes the job's origin. The key includes the id of
 * the previous step's snapshot, so once a step is run again, all later ones are too. Logs `title`
 * unless it is NULL.
 */
static int look_up(struct job *job, json_t *work, const char *title, enum cache_status *status,
                   struct error *err)
{
    const struct origin *origin = &job->origin;
    json_auto_t *identity =
        json_pack("[i,i,s,I,I,I,o]", CACHE_VERSION, job_escape(job), origin_name(origin),
                  origin->shape.vcpu, origin->shape.memory_mib, origin->shape.disk_mib, work);
    AUTO_FREE char *text = check_allocation(json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS));
    json_auto_t *entry = NULL;

    job->key = digest_of_text(text);
    if (!job->skips_cache && !*job->sandbox_id.text)
        TRY(job_call(job,
                     (struct api_request){"GET", API_PATH("/builder/cache/%s", job->key.text),
                                          .reply = &entry},
                     err));

    const char *cached = json_get_text(entry, "snapshot_id");
    if (cached)
        job->origin.snapshot_id = id_copy(cached);
    job->origin.is_cached = cached != NULL;
    job->cache_untested |= cached != NULL;
    if (title)
        TRY(job_log(job, err, "%s%s", title, cached ? " (cached)" : ""));
    if (!cached)
        *status = NOT_CACHED;
    else
        *status = is_set(entry, "released") ? RELEASED : CACHED;
    return 0;
}

static int ensure_sandbox(struct job *job, const json_t *policy, struct error *err)
{
    if (*job->sandbox_id.text)
        return 0;
    TRY(sandbox_create(job, policy, err));
    job->cache_untested = false;
    return finalize_note_base(job, err);
}

/*
 * The importer may reach any public host, because registries redirect to other hosts. With TLS
 * interception the gateway verifies the registry, and also trusts the operator's CAs.
 */
static int import_image(struct job *job, const json_t *from, struct error *err)
{
    const char *image = json_get_text(from, "image");
    AUTO_FREE char *title = xasprintf("FROM %s", image ?: "an image archive");
    json_auto_t *policy =
        !image ? NULL
               : json_pack("{s:s,s:{s:s},s:s}", "version", "v1", "egress", "default_action",
                           "allow", "tls_interception", is_set(from, "insecure") ? "off" : "on");
    json_t *work = json_deep_copy(from);
    enum cache_status status;

    json_object_del(work, "password");
    json_object_del(work, "triggers");
    TRY(look_up(job, work, title, &status, err));
    if (status != NOT_CACHED)
        return 0;
    TRY(sandbox_create(job, policy, err));
    if (step_import(job, from, err) < 0)
        return fail_context(err, "%.200s failed", title);
    return sandbox_checkpoint_disk(job, err);
}

/* This is cached like a step, so that an unchanged rebuild needs no sandbox for it. */
static int check_triggers(struct job *job, const json_t *from, struct error *err)
{
    enum cache_status status;

    TRY(look_up(job, json_pack("{s:O?}", "triggers", json_object_get(from, "triggers")), NULL,
                &status, err));
    if (status != NOT_CACHED)
        return 0;
    TRY(ensure_sandbox(job, job_network_policy(job), err));
    TRY(image_check_triggers(job, from, err));
    return sandbox_checkpoint(job, err);
}

/* Adds the result of the stage that an input reads, if any, to the work of a step. */
static void add_stage_to_work(const struct job *job, json_t *input)
{
    const json_t *stage = json_object_get(input, "stage");

    if (json_is_integer(stage) && (uint64_t)json_integer_value(stage) < MAX_STAGES)
        json_object_set_new(input, "stage",
                            json_text(origin_name(&job->stages[json_integer_value(stage)])));
}

/* Gives all that decides the result of a step. That never includes the value of a secret. */
static int describe_work(struct job *job, const json_t *step, json_t **work, struct error *err)
{
    const json_t *input = json_object_get(step, "input");
    struct digest content = {""};
    json_t *mount;
    size_t i;

    if (text_equal(json_get_text(step, "type"), "add") && input_can_change(input))
        TRY(input_fetch(job, input, &content, err));
    *work = json_deep_copy(step);
    json_object_del(*work, "no_cache");
    json_object_del(*work, "label");
    json_object_set_new(*work, "content", json_string(content.text));
    add_stage_to_work(job, json_object_get(*work, "input"));
    json_array_foreach (json_object_get(*work, "mounts"), i, mount)
        add_stage_to_work(job, json_object_get(mount, "input"));
    return 0;
}

/* Freed memory keeps its contents, so the sandbox is booted again from its disk alone. */
static int forget_secrets(struct job *job, struct error *err)
{
    json_auto_t *arguments = json_incref(job->arguments);
    struct digest key = job->key;

    TRY(finalize_save_run(job, err));
    job->key = digest_of_text(key.text);
    TRY(sandbox_checkpoint_disk(job, err));
    job->key = key;
    TRY(ensure_sandbox(job, job_network_policy(job), err));
    job->arguments = TAKE(arguments);
    return variables_save_arguments(job, err);
}

/* A step that is `offline` gets a sandbox of its own, with no network policy. */
static int run_and_checkpoint(struct job *job, const json_t *step, const char *name,
                              struct error *err)
{
    bool offline = is_set(step, "offline") && job_network_policy(job);

    if (offline)
        TRY(sandbox_delete(job, err));
    TRY(ensure_sandbox(job, offline ? NULL : job_network_policy(job), err));
    if (step_run(job, step, err) < 0)
        return fail_context(err, "%s, failed", name);
    if (mounts_have_secret(step))
        TRY(forget_secrets(job, err));
    TRY(sandbox_checkpoint(job, err));
    return offline ? sandbox_delete(job, err) : 0;
}

/* `prefix` names the stage in the log. It is empty for the last. */
static int build_step(struct job *job, const char *prefix, size_t index, const json_t *steps,
                      struct error *err)
{
    const json_t *step = json_array_get(steps, index);
    AUTO_FREE char *summary = step_describe(step);
    AUTO_FREE char *title =
        xasprintf("[%s%zu/%zu] %s", prefix, index + 1, json_array_size(steps), summary);
    AUTO_FREE char *name = xasprintf("%sstep %zu, %.200s", prefix, index + 1, summary);
    enum cache_status status;
    json_t *work;

    FORMAT(job->step, "%zu", index + 1);
    job->skips_cache |= is_set(step, "no_cache");
    if (describe_work(job, step, &work, err) < 0)
        return fail_context(err, "%s, failed", name);
    TRY(look_up(job, work, title, &status, err));
    if (status == NOT_CACHED)
        TRY(run_and_checkpoint(job, step, name, err));
    return input_release(job, err);
}

/* Starts the release once, which proves that it works and creates its base snapshot in advance. */
static int build_release(struct job *job, struct error *err)
{
    json_t *work = json_pack(
        "{s:O?,s:O?,s:O?,s:O?,s:O?}", "dockerfile", json_object_get(job->recipe, "dockerfile"),
        "start", json_object_get(job->recipe, "start_command"), "ready",
        json_object_get(job->recipe, "ready_command"), "systemd",
        json_object_get(job->recipe, "systemd"), "network_policy", job_network_policy(job));
    enum cache_status status;

    FORMAT(job->step, "finalize");
    TRY(look_up(job, work, "Storing the release", &status, err));
    if (status == RELEASED)
        return 0;
    if (status == NOT_CACHED) {
        TRY(ensure_sandbox(job, job_network_policy(job), err));
        TRY(finalize_template(job, err));
        TRY(sandbox_checkpoint_disk(job, err));
    }
    job->cache_untested = false;

    const json_t *own = json_object_get(json_object_get(job->recipe, "dockerfile"), "entrypoint");
    bool has_entrypoint = json_is_string(own) || json_array_size(own);
    AUTO_FREE char *command =
        shell_describe(has_entrypoint ? own : json_object_get(job->recipe, "start_command"));
    AUTO_FREE char *title =
        command ? xasprintf("START %s", command) : xstrdup("Booting the release");
    TRY(job_log(job, err, "%s", title));
    if (sandbox_create(job, job_network_policy(job), err) < 0)
        return fail_context(err, "%.200s failed", title);
    return sandbox_delete(job, err);
}

static int64_t resource_size(const struct job *job, const json_t *base, const char *name)
{
    return json_get_integer(json_object_get(job->recipe, "resources"), name)
               ?: json_get_integer(json_object_get(base, "resources"), name);
}

/* The sandbox is kept if it is already at the stage's base. */
static int begin_stage(struct job *job, size_t index, const json_t *stage, struct error *err)
{
    const json_t *base = json_array_get(json_object_get(job->description, "bases"), index);
    const json_t *from = json_object_get(stage, "from");
    size_t parent = json_get_integer(from, "stage");

    if (!json_is_null(base) || parent + 1 != index)
        TRY(sandbox_delete(job, err));
    if (json_is_null(base)) {
        job->origin = job->stages[parent];
        job->cache_untested = job->origin.is_cached;
        return 0;
    }
    job->cache_untested = false;
    job->origin = (struct origin){
        json_get_text(base, "template"),
        id_copy(json_get_text(base, "snapshot_id")),
        {resource_size(job, base, "vcpu"), resource_size(job, base, "memory_mib"),
         resource_size(job, base, "disk_mib")},
    };
    if (!json_get_text(from, "image") && !json_get_text(from, "archive"))
        return job_log(job, err, "FROM %s", origin_name(&job->origin));
    TRY(import_image(job, from, err));

    /* An image that is only copied from is a stage with no `steps`. */
    bool runs_triggers = job_is_dockerfile(job) && json_object_get(stage, "steps") &&
                         !text_equal(json_get_text(from, "image"), "scratch");
    return runs_triggers ? check_triggers(job, from, err) : 0;
}

static int build_stages(struct job *job, struct error *err)
{
    const json_t *stages = json_object_get(job->recipe, "stages");

    TRY(input_release(job, err));
    for (size_t i = 0; i <= json_array_size(stages); i++) {
        const json_t *earlier = json_array_get(stages, i), *stage = earlier ?: job->recipe;
        const json_t *steps = json_object_get(stage, "steps");
        char prefix[80] = "";

        if (earlier)
            FORMAT(prefix, "stage %.64s, ", json_get_text(stage, "name") ?: DECIMAL((int64_t)i));
        FORMAT(job->step, "base");
        TRY(begin_stage(job, i, stage, err));
        for (size_t j = 0; j < json_array_size(steps); j++)
            TRY(build_step(job, prefix, j, steps, err));
        job->stages[i] = job->origin;
    }
    return build_release(job, err);
}

static int fetch_description(struct job *job, struct error *err)
{
    const struct api_request call = {"GET", "/builder/job", .reply = &job->description};
    int64_t deadline = deadline_in(BASE_TIMEOUT);

    FORMAT(job->step, "base");
    for (bool logged = false; job_call(job, call, err) < 0; logged = true) {
        struct error reason = *err;

        if (err->code != EAGAIN || now_ms() > deadline)
            return failed(err);
        if (!logged)
            TRY(job_log(job, err, "Waiting: %s", reason.message));
        fiber_sleep(SECONDS(1));
    }
    job->recipe = json_object_get(job->description, "recipe");
    job->skips_cache = is_set(job->recipe, "no_cache");
    return 0;
}

static bool is_interruption(const struct error *failure)
{
    return failure->code == ENOTCONN || failure->code == EAGAIN || failure->code == EEXIST;
}

static int build(struct job *job, struct error *err)
{
    TRY(fetch_description(job, err));
    if (json_get_integer(job->description, "attempt") > 1)
        TRY(job_log(job, err, "The build was interrupted, and resumes"));
    if (build_stages(job, err) == 0)
        return 0;
    if (!job->cache_untested || is_interruption(err))
        return failed(err);

    /*
     * A cached snapshot did not start. For example, it may have been taken on another kind of CPU.
     */
    struct error reason = *err;
    job->skips_cache = true;
    TRY(job_log(job, err, "A cached step failed to start, so all steps are run again: %s",
                reason.message));
    return build_stages(job, err);
}

int build_run(void *argument, struct error *err)
{
    struct job *job = argument;
    int result = build(job, err);

    if (result < 0)
        sandbox_log_denials(job->source ?: job);
    api_client_disconnect();
    return result;
}

bool build_may_resume(const struct job *job, const struct error *failure)
{
    return is_interruption(failure) && json_get_integer(job->description, "attempt") < MAX_ATTEMPTS;
}
