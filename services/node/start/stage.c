#include "services/node/start/stage.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "services/node/host/node.h"

#define STAGING_TIMEOUT MINUTES(5)
/* The guest's first requests should not have to compete with the rest of the download. */
#define BACKGROUND_DELAY SECONDS(2)
#define RETRY_INTERVAL SECONDS(5)

/* The snapshot service gives a repeated request the same answer, so a retry needs a new id. */
static int request_staging(const char *request_id, const struct staging *request,
                           struct trace_context trace, struct error *err)
{
    struct publication wanted = {SNAPSHOT_WANTED, request_id, trace, MESSAGE_OF(staging, request)};
    AUTO_EVENT struct bus_event *staged = NULL;

    TRY(bus_publish_until(wanted, SNAPSHOT_STAGED, deadline_in(STAGING_TIMEOUT), &staged, err));

    const struct staging *outcome = staged->body;
    return outcome->error ? fail(err, EIO, "%s", outcome->error) : 0;
}

int stage_snapshot(const struct vm *vm, int64_t disk_mib, struct trace_context trace,
                   struct error *err)
{
    struct staging request = {vm->id.text, vm->snapshot_id.text, disk_mib,
                              .lazy = vm->may_start_lazily && node.keeper->fuse};
    AUTO_FREE char *directory = store_path(STORE_VMS, vm->id.text, NULL);

    /*
     * The node creates the directory, not the snapshot service. If the node stops waiting and
     * removes it, a late staging then fails instead of leaking files.
     */
    if (directory_make(directory, 0700, err) < 0)
        return store_explain_failure(err);
    return request_staging(vm->id.text, &request, trace, err);
}

char *stage_file_path(const struct vm *vm, const char *name)
{
    AUTO_FREE char *fetched_early = xasprintf(VM_INCOMPLETE "/%s", name);

    return vm_is_incomplete(vm) ? store_path(STORE_VMS, vm->id.text, fetched_early)
                                : store_path(STORE_SNAPSHOTS, vm->snapshot_id.text, name);
}

static int complete(struct vm *vm, bool disk_suffices, struct error *err)
{
    struct staging request = {vm->id.text, vm->snapshot_id.text, .disk_suffices = disk_suffices};

    if (vm_is_incomplete(vm) &&
        request_staging(id_new("fill-").text, &request, (struct trace_context){0}, err) < 0) {
        vm->download_failure = *err;
        return fail_context(err, "finish downloading the snapshot that the sandbox started from");
    }
    vm->download_failure.code = 0;
    return 0;
}

int stage_complete(struct vm *vm, struct error *err)
{
    return complete(vm, false, err);
}

int stage_complete_disk(struct vm *vm, struct error *err)
{
    return complete(vm, true, err);
}

static void complete_with_retries(void *argument)
{
    struct vm *vm = argument;
    struct error err;

    for (int64_t delay = BACKGROUND_DELAY; fiber_sleep(delay) == 0; delay = RETRY_INTERVAL) {
        if (stage_complete(vm, &err) == 0)
            return;
        if (err.code != ECANCELED)
            log_warning("%s: %s", vm->id.text, err.message);
    }
}

void stage_complete_in_background(struct vm *vm)
{
    if (!vm->downloader && vm_is_incomplete(vm))
        vm->downloader = fiber_start(complete_with_retries, vm);
}
