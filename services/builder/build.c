#include "services/builder/build.h"

#include "common/security/build_token.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "services/builder/finalize.h"
#include "services/builder/sandbox.h"
#include "services/builder/shell.h"
#include "services/builder/steps.h"

/*
 * Increment this when the same step would produce a different result. That invalidates the cache.
 */
#define CACHE_VERSION 2
/* How long to wait for the base, which may be a built-in template that is built on first use. */
#define BASE_TIMEOUT MINUTES(30)

/* RELEASED means that the stage is cached and has already been published as a release. */
enum cache_status { NOT_CACHED, CACHED, RELEASED };

static bool is_set(const json_t *object, const char *flag)
{
    return json_is_true(json_object_get(object, flag));
}

/*
 * Computes the cache key of the stage that `work` describes, and looks it up. Takes ownership of
 * `work`. If the stage is cached, its snapshot becomes the job's. The key includes the id of the
 * previous stage's snapshot, so once a stage is rebuilt, all later ones are too.
 */
static int begin_stage(struct job *job, json_t *work, const char *title, enum cache_status *status,
                       struct error *err)
{
    const struct shape *shape = &job->shape;
    json_auto_t *stage =
        json_pack("[i,s,I,I,I,o]", CACHE_VERSION,
                  *job->snapshot_id.text ? job->snapshot_id.text
                                         : json_get_text(job->description, "template"),
                  shape->vcpu, shape->memory_mib, shape->disk_mib, work);
    AUTO_FREE char *text = check_allocation(json_dumps(stage, JSON_COMPACT | JSON_SORT_KEYS));
    json_auto_t *entry = NULL;

    job->key = digest_of_text(text);
    if (!job->skips_cache && !*job->sandbox_id.text)
        TRY(job_call(job,
                     (struct api_request){"GET", API_PATH("/builder/cache/%s", job->key.text),
                                          .reply = &entry},
                     err));

    const char *cached = json_get_text(entry, "snapshot_id");
    if (cached)
        job->snapshot_id = id_copy(cached);
    job->cache_untested |= cached != NULL;
    TRY(job_log(job, err, "%s%s", title, cached ? " (cached)" : ""));
    if (!cached)
        *status = NOT_CACHED;
    else
        *status = is_set(entry, "released") ? RELEASED : CACHED;
    return 0;
}

static int ensure_sandbox(struct job *job, struct error *err)
{
    const json_t *policy = json_object_get(job->recipe, "network_policy");

    if (*job->sandbox_id.text)
        return 0;
    TRY(sandbox_create(job, json_is_object(policy) ? policy : NULL, err));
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
    TRY(begin_stage(job, work, title, &status, err));
    if (status != NOT_CACHED)
        return 0;
    TRY(sandbox_create(job, policy, err));
    if (step_import(job, from, err) < 0)
        return fail_context(err, "%.200s failed", title);
    return sandbox_checkpoint_disk(job, err);
}

static int build_step(struct job *job, size_t index, const json_t *steps, struct error *err)
{
    const json_t *step = json_array_get(steps, index);
    AUTO_FREE char *summary = step_describe(step);
    AUTO_FREE char *title = xasprintf("[%zu/%zu] %s", index + 1, json_array_size(steps), summary);
    json_t *work = json_deep_copy(step);
    enum cache_status status;

    FORMAT(job->step, "%zu", index + 1);
    job->skips_cache |= is_set(step, "no_cache");
    json_object_del(work, "no_cache");
    json_object_del(work, "label");
    TRY(begin_stage(job, work, title, &status, err));
    if (status != NOT_CACHED)
        return 0;
    TRY(ensure_sandbox(job, err));
    if (step_run(job, step, err) < 0)
        return fail_context(err, "step %s, %.200s, failed", job->step, summary);
    return sandbox_checkpoint(job, err);
}

/* Starts the release once, which proves that it works and creates its base snapshot in advance. */
static int build_release(struct job *job, struct error *err)
{
    json_t *work =
        json_pack("{s:O?,s:O?,s:O?}", "start", json_object_get(job->recipe, "start_command"),
                  "ready", json_object_get(job->recipe, "ready_command"), "systemd",
                  json_object_get(job->recipe, "systemd"));
    enum cache_status status;

    FORMAT(job->step, "finalize");
    TRY(begin_stage(job, work, "Storing the release", &status, err));
    if (status == RELEASED)
        return 0;
    if (status == NOT_CACHED) {
        TRY(ensure_sandbox(job, err));
        TRY(finalize_template(job, err));
        TRY(sandbox_checkpoint_disk(job, err));
    }
    job->cache_untested = false;

    AUTO_FREE char *command = shell_describe(json_object_get(job->recipe, "start_command"));
    AUTO_FREE char *title =
        command ? xasprintf("START %s", command) : xstrdup("Booting the release");
    TRY(job_log(job, err, "%s", title));
    if (sandbox_create(job, NULL, err) < 0)
        return fail_context(err, "%.200s failed", title);
    return sandbox_delete(job, err);
}

static int build_stages(struct job *job, struct error *err)
{
    const json_t *from = json_object_get(job->recipe, "from");
    const json_t *steps = json_object_get(job->recipe, "steps");

    FORMAT(job->step, "base");
    job->snapshot_id = id_copy(NULL);
    if (json_get_text(from, "template"))
        TRY(job_log(job, err, "FROM %s", json_get_text(job->description, "template")));
    else
        TRY(import_image(job, from, err));
    for (size_t i = 0; i < json_array_size(steps); i++)
        TRY(build_step(job, i, steps, err));
    return build_release(job, err);
}

static int64_t resource_size(const struct job *job, const char *name)
{
    return json_get_integer(json_object_get(job->recipe, "resources"), name)
               ?: json_get_integer(json_object_get(job->description, "resources"), name);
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
    job->shape = (struct shape){resource_size(job, "vcpu"), resource_size(job, "memory_mib"),
                                resource_size(job, "disk_mib")};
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

int build_run(void *job, struct error *err)
{
    int result = build(job, err);

    if (result < 0)
        sandbox_log_denials(job);
    api_client_disconnect();
    return result;
}

bool build_may_resume(const struct job *job, const struct error *failure)
{
    return is_interruption(failure) && json_get_integer(job->description, "attempt") < MAX_ATTEMPTS;
}
