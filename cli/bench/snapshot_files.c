/* Measures reading, comparing and restoring the files in snapshots. */
#include "cli/bench/benchmarks.h"
#include "cli/client/client.h"
#include "cli/client/sandbox.h"
#include "lib/clock.h"

#define MAKE_FILES \
    "mkdir tree; for i in $(seq 200); do echo $i > tree/$i; done;" \
    " head -c 16M /dev/urandom > large"

static int checkpoint(const char *sandbox_id, struct id *snapshot_id, struct error *err)
{
    json_auto_t *result = NULL;

    TRY(sandbox_run_action(sandbox_id, "checkpoint", NULL, &result, err));
    *snapshot_id = id_copy(json_get_text(result, "snapshot_id"));
    return 0;
}

/* Times a POST of `body`, or a GET if that is NULL. Takes `body`. */
static int measure(struct bench *bench, const char *name, const char *path, json_t *body,
                   struct error *err)
{
    AUTO_FCLOSE FILE *null_device = fopen("/dev/null", "we");
    AUTO_SAMPLES struct samples times = {0};
    json_auto_t *owned = body;

    for (int64_t round = 0; round < bench->rounds; round++) {
        int64_t started_at = now_us();

        TRY(client_call((struct api_request){body ? "POST" : "GET", path, json_incref(owned),
                                             .download = null_device},
                        err));
        samples_add_time(&times, started_at);
    }
    bench_report(bench, name, "ms", &times);
    return 0;
}

int bench_snapshot_files(struct bench *bench, struct error *err)
{
    AUTO_SANDBOX struct id id = {""};
    struct id before, after;

    TRY(sandbox_create(&(struct create_options){0}, &id, err));
    TRY(checkpoint(id.text, &before, err));
    TRY(bench_exec(id.text, TEXTS("sh", "-c", MAKE_FILES), err));
    TRY(checkpoint(id.text, &after, err));
    TRY(measure(bench, "stat in a snapshot", API_PATH("/snapshots/%s/files:stat", after.text),
                json_pack("{s:s}", "path", "large"), err));
    TRY(measure(bench, "read 16 MiB from a snapshot",
                API_PATH("/snapshots/%s/files:read", after.text),
                json_pack("{s:s,s:I}", "path", "large", "length", (json_int_t)MIB(16)), err));
    TRY(measure(bench, "diff of two whole disks",
                API_PATH("/snapshots/%s/diff?to=%s&limit=1000", before.text, after.text), NULL,
                err));
    return measure(bench, "restore 200 small files",
                   API_PATH("/sandboxes/%s/files:restore", id.text),
                   json_pack("{s:s,s:s}", "snapshot_id", after.text, "path", "tree"), err);
}
