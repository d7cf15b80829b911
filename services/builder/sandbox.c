#include "services/builder/sandbox.h"

#include "lib/alloc.h"
#include "lib/async/fiber.h"

#define STEP_TIMEOUT "1h"
#define MAX_LOGGED_DENIALS 5
/* How long to wait for the gateway's last decisions to be recorded. */
#define AUDIT_DELAY_MS 500

#define SANDBOX_PATH(job, rest, ...) \
    API_PATH("/sandboxes/%s" rest, (job)->sandbox_id.text, ##__VA_ARGS__)

int sandbox_create(struct job *job, const json_t *network_policy, struct error *err)
{
    const char *snapshot_id = job->origin.snapshot_id.text;
    const struct shape *shape = &job->origin.shape;
    json_auto_t *operation = NULL;

    TRY(sandbox_delete(job, err));

    json_t *request =
        json_pack("{s:s,s:{s:I,s:I,s:I},s:O*}", *snapshot_id ? "snapshot_id" : "template",
                  *snapshot_id ? snapshot_id : job->origin.template, "resources", "vcpu",
                  shape->vcpu, "memory_mib", shape->memory_mib, "disk_mib", shape->disk_mib,
                  "network_policy", network_policy);
    TRY(job_run_operation(
        job, (struct api_request){"POST", "/sandboxes", request, .reply = &operation}, err));
    job->sandbox_id = id_copy(json_get_text(operation, "target_id"));
    return 0;
}

int sandbox_delete(struct job *job, struct error *err)
{
    if (*job->sandbox_id.text)
        TRY(job_run_operation(job, (struct api_request){"DELETE", SANDBOX_PATH(job, "")}, err));
    job->sandbox_id = id_copy(NULL);
    job->has_busybox = job->has_archiver = false;
    json_decref(TAKE(job->defaults));
    json_decref(TAKE(job->arguments));
    return 0;
}

int sandbox_checkpoint(struct job *job, struct error *err)
{
    json_auto_t *operation = NULL;

    TRY(job_run_operation(job,
                          (struct api_request){"POST", SANDBOX_PATH(job, ":checkpoint"),
                                               json_pack("{s:s}", "label", job->key.text),
                                               .reply = &operation},
                          err));
    job->origin.is_cached = false;
    job->origin.snapshot_id =
        id_copy(json_get_text(json_object_get(operation, "result"), "snapshot_id"));
    return 0;
}

int sandbox_checkpoint_disk(struct job *job, struct error *err)
{
    TRY(job_run_operation(job, (struct api_request){"POST", SANDBOX_PATH(job, ":stop")}, err));
    TRY(sandbox_checkpoint(job, err));
    return sandbox_delete(job, err);
}

int sandbox_run(struct job *job, json_t *request, struct error *err)
{
    json_auto_t *end = NULL;

    json_object_set_new(request, "timeout", json_string(STEP_TIMEOUT));
    TRY(job_call(job,
                 (struct api_request){"POST",
                                      API_PATH("/builder/sandboxes/%s:run", job->sandbox_id.text),
                                      request, .reply = &end},
                 err));

    const char *output = json_get_text(end, "last_output") ?: "", *colon = *output ? ":\n" : "";
    int64_t status = json_get_integer(end, "exit_code");
    if (json_is_true(json_object_get(end, "timed_out")))
        return fail(err, EIO, "it did not end in " STEP_TIMEOUT "%s%s", colon, output);
    if (json_is_true(json_object_get(end, "out_of_memory")))
        return fail(err, EIO, "it ran out of memory%s%s", colon, output);
    return status ? fail(err, EIO, "it exited with status %ld%s%s", status, colon, output) : 0;
}

int sandbox_write(struct job *job, const char *path, struct bytes content, int mode,
                  struct error *err)
{
    return job_call(
        job,
        (struct api_request){"PUT", SANDBOX_PATH(job, "/files?user=0&path=%s&mode=%d", path, mode),
                             .upload = content},
        err);
}

int sandbox_read(struct job *job, const char *path, struct buffer *content, struct error *err)
{
    AUTO_FREE char *bytes = NULL;
    size_t length = 0;
    FILE *download = check_allocation(open_memstream(&bytes, &length));
    json_t *request = json_pack("{s:s,s:s,s:I}", "path", path, "user", "0", "length", MIB(1));
    int result = job_call(job,
                          (struct api_request){"POST", SANDBOX_PATH(job, "/files:read"), request,
                                               .download = download},
                          err);

    fclose(download);
    buffer_append(content, bytes, length);
    return result;
}

void sandbox_log_denials(struct job *job)
{
    json_auto_t *logged = json_object();
    json_auto_t *page = NULL;
    const json_t *decision;
    struct error err;
    size_t i;

    if (!*job->sandbox_id.text || fiber_sleep(AUDIT_DELAY_MS) < 0 ||
        job_call(
            job,
            (struct api_request){"GET", SANDBOX_PATH(job, "/egress?limit=1000"), .reply = &page},
            &err) < 0)
        return;
    json_array_foreach (json_object_get(page, "data"), i, decision) {
        const char *host = json_get_text(decision, "host");

        if (!text_equal(json_get_text(decision, "verdict"), "deny") ||
            json_object_get(logged, host))
            continue;
        json_object_set_new(logged, host, json_true());
        if (json_object_size(logged) > MAX_LOGGED_DENIALS ||
            job_log(job, &err, "The network policy denied %s (%s)", host,
                    json_get_text(decision, "rule")) < 0)
            return;
    }
}
