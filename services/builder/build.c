#include "services/builder/build.h"

#include "common/security/build_token.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "services/builder/sandbox.h"
#include "services/builder/shell.h"
#include "services/builder/steps.h"

/* Rises when the same step would leave something else, which voids the cache. */
#define CACHE_VERSION 1
/* For a built-in template that is made on first use. */
#define BASE_TIMEOUT MINUTES(30)

enum caching { NOT_CACHED, CACHED, RELEASED };

static bool is_set(const json_t *object, const char *flag)
{
    return json_is_true(json_object_get(object, flag));
}

/*
 * Moves the job's key on to the stage that `work` describes, and takes that. The key names the very
 * snapshot before it, so nothing is ever cached on top of a stage that was made afresh. Returns
 * an `enum caching`; the snapshot of a stage that is cached becomes the job's.
 */
static int begin_stage(struct job *job, json_t *work, const char *title, struct error *err)
{
    const struct shape *shape = &job->shape;
    json_auto_t *stage = json_pack("[i,s,I,I,I,o]", CACHE_VERSION,
                                   *job->snapshot_id.text ? job->snapshot_id.text
                                                          : json_get_text(job->brief, "template"),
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
    job->relies_on_cache |= cached != NULL;
    TRY(job_say(job, err, "%s%s", title, cached ? " (cached)" : ""));
    return !cached ? NOT_CACHED : is_set(entry, "released") ? RELEASED : CACHED;
}

/* A policy that denies all, unlike having none, leaves a record of what a step wanted. */
static int have_sandbox(struct job *job, struct error *err)
{
    const json_t *policy = json_object_get(job->recipe, "network_policy");
    json_auto_t *closed =
        json_pack("{s:s,s:{s:s}}", "version", "v1", "egress", "default_action", "deny");

    if (!*job->sandbox_id.text)
        TRY(sandbox_open(job, json_is_object(policy) ? policy : closed, err));
    job->relies_on_cache = false;
    return 0;
}

/*
 * The importer may reach whatever a policy can, since a registry sends its clients on to other
 * hosts. Interception has the gateway verify the registry, with the operator's roots too.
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
    int cached;

    json_object_del(work, "password");
    TRY(cached = begin_stage(job, work, title, err));
    if (cached)
        return 0;
    TRY(sandbox_open(job, policy, err));
    if (step_import(job, from, err) < 0)
        return fail_context(err, "%.200s failed", title);
    return sandbox_keep_disk(job, err);
}

static int make_step(struct job *job, size_t index, const json_t *steps, struct error *err)
{
    const json_t *step = json_array_get(steps, index);
    AUTO_FREE char *description = step_describe(step);
    AUTO_FREE char *title =
        xasprintf("[%zu/%zu] %s", index + 1, json_array_size(steps), description);
    json_t *work = json_deep_copy(step);
    int cached;

    FORMAT(job->step, "%zu", index + 1);
    job->skips_cache |= is_set(step, "no_cache");
    json_object_del(work, "no_cache");
    json_object_del(work, "label");
    TRY(cached = begin_stage(job, work, title, err));
    if (cached)
        return 0;
    TRY(have_sandbox(job, err));
    if (step_run(job, step, err) < 0)
        return fail_context(err, "step %s, %.200s, failed", job->step, description);
    return sandbox_keep(job, err);
}

/* Starting it once shows that it starts, and leaves its base snapshot for the first real use. */
static int make_release(struct job *job, struct error *err)
{
    json_t *work = json_pack("{s:O?,s:O?}", "start", json_object_get(job->recipe, "start_command"),
                             "ready", json_object_get(job->recipe, "ready_command"));
    int cached;

    FORMAT(job->step, "finalize");
    TRY(cached = begin_stage(job, work, "Storing the release", err));
    if (cached == RELEASED)
        return 0;
    if (!cached) {
        TRY(have_sandbox(job, err));
        TRY(step_finalize(job, err));
        TRY(sandbox_keep_disk(job, err));
    }
    job->relies_on_cache = false;

    AUTO_FREE char *command = shell_describe(json_object_get(job->recipe, "start_command"));
    AUTO_FREE char *title = command ? xasprintf("START %s", command) : xstrdup("Booting it");
    TRY(job_say(job, err, "%s", title));
    if (sandbox_open(job, NULL, err) < 0)
        return fail_context(err, "%.200s failed", title);
    return sandbox_close(job, err);
}

static int make_all(struct job *job, struct error *err)
{
    const json_t *from = json_object_get(job->recipe, "from");
    const json_t *steps = json_object_get(job->recipe, "steps");

    FORMAT(job->step, "base");
    job->snapshot_id = id_copy(NULL);
    if (json_get_text(from, "template"))
        TRY(job_say(job, err, "FROM %s", json_get_text(job->brief, "template")));
    else
        TRY(import_image(job, from, err));
    for (size_t i = 0; i < json_array_size(steps); i++)
        TRY(make_step(job, i, steps, err));
    return make_release(job, err);
}

static int64_t size_of(const struct job *job, const char *name)
{
    return json_get_integer(json_object_get(job->recipe, "resources"), name)
               ?: json_get_integer(json_object_get(job->brief, "resources"), name);
}

static int fetch_brief(struct job *job, struct error *err)
{
    const struct api_request call = {"GET", "/builder/job", .reply = &job->brief};
    int64_t deadline = deadline_in(BASE_TIMEOUT);

    FORMAT(job->step, "base");
    for (bool told = false; job_call(job, call, err) < 0; told = true) {
        struct error reason = *err;

        if (err->code != EAGAIN || now_ms() > deadline)
            return failed(err);
        if (!told)
            TRY(job_say(job, err, "Waiting: %s", reason.message));
        fiber_sleep(SECONDS(1));
    }
    job->recipe = json_object_get(job->brief, "recipe");
    job->skips_cache = is_set(job->recipe, "no_cache");
    job->shape =
        (struct shape){size_of(job, "vcpu"), size_of(job, "memory_mib"), size_of(job, "disk_mib")};
    return 0;
}

static bool is_interruption(const struct error *failure)
{
    return failure->code == ENOTCONN || failure->code == EAGAIN || failure->code == EEXIST;
}

static int build(struct job *job, struct error *err)
{
    TRY(fetch_brief(job, err));
    if (json_get_integer(job->brief, "attempt") > 1)
        TRY(job_say(job, err, "The build was interrupted, and resumes"));
    if (make_all(job, err) == 0)
        return 0;
    if (!job->relies_on_cache || is_interruption(err))
        return failed(err);

    /* Its memory may be from another kind of CPU, say. */
    struct error reason = *err;
    job->skips_cache = true;
    TRY(job_say(job, err, "A cached step does not start, so all are made again: %s",
                reason.message));
    return make_all(job, err);
}

int build_run(void *job, struct error *err)
{
    int result = build(job, err);

    if (result < 0)
        sandbox_explain_denials(job);
    api_client_disconnect();
    return result;
}

bool build_may_resume(const struct job *job, const struct error *failure)
{
    return is_interruption(failure) && json_get_integer(job->brief, "attempt") < MAX_ATTEMPTS;
}
