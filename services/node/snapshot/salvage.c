#include "services/node/snapshot/salvage.h"

#include <string.h>
#include <sys/param.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include "services/node/drivers/drivers.h"
#include "services/node/snapshot/capture.h"
#include "services/node/start/stage.h"
#include "services/node/vm/vmm.h"

#define FIRST_RETRY_MS 100
#define MAX_RETRY_MS SECONDS(5)

struct superseded_vm {
    struct vm *vm;
    const struct sandbox_spec *spec;
};

static size_t host_recoveries;

struct id_choice {
    const char *vm_id;
    struct id snapshot_id;
};

/* Saves the id, or loads the one saved earlier, so that every retry completes the same snapshot. */
static int choose_snapshot_id(void *argument, struct error *err)
{
    struct id_choice *id_choice = argument;
    AUTO_FREE char *path = store_path(STORE_VMS, id_choice->vm_id, VM_SALVAGE_ID);
    AUTO_FREE char *earlier = file_read_line(path);
    const char *id = id_choice->snapshot_id.text;

    if (!text_is_name(earlier))
        return file_replace_durably(path, (struct bytes){id, strlen(id)}, 0600, err);
    id_choice->snapshot_id = id_copy(earlier);
    return 0;
}

static bool has_file(const struct vm *vm, const char *name)
{
    AUTO_FREE char *path = store_path(STORE_VMS, vm->id.text, name);

    return file_exists(path) || errno != ENOENT;
}

/*
 * A failed write may be missing from the disk. If no flush can have succeeded since, the guest was
 * never told that the data was safe, so the disk is no worse than after a power cut.
 */
static bool is_damaged(const struct vm *vm)
{
    return !vm->driver->flush_failure_is_permanent && has_file(vm, VM_LOST_WRITE);
}

/*
 * Makes one attempt. -EUCLEAN means that the sandbox cannot continue from this disk, so do not
 * retry.
 */
static int try_salvage(struct vm *vm, const struct sandbox_spec *spec,
                       const struct sandbox_report *report, struct error *err)
{
    struct id_choice id_choice = {vm->id.text, id_new("snap_")};
    const char *id = id_choice.snapshot_id.text;
    struct trace_context trace = {.org_id = spec->org_id};
    AUTO_EVENT struct bus_event *reply = NULL;

    TRY(vm_kill(vm, err));
    if (!has_file(vm, VM_SHARED "/" FILE_DISK))
        return fail(err, EUCLEAN, "its disk is no longer in the node's store");
    TRY(worker_run(choose_snapshot_id, &id_choice, err));
    TRY(capture_write(vm, &(struct capture_plan){id, .disk_only = true, .vmm_ended = true}, err));
    TRY(capture_submit(id, spec->org_id, SNAPSHOT_SEALED, trace, err));

    struct salvage salvage = {.sandbox_id = spec->sandbox_id,
                              .generation = spec->generation,
                              .snapshot_id = id,
                              .shape = &vm->shape,
                              .report = report,
                              .damaged = is_damaged(vm)};
    struct publication sealed = {SANDBOX_SUPERSEDED, spec->sandbox_id, trace,
                                 MESSAGE_OF(salvage, &salvage)};
    /* Skip late replies about other disks of the same sandbox. */
    do
        TRY(bus_publish_until(sealed, SANDBOX_SALVAGED, NO_DEADLINE, &reply, err));
    while (!text_equal(((const struct salvage *)reply->body)->snapshot_id, id));
    log_info("kept the disk of generation %ld of %s as %s", spec->generation, spec->sandbox_id, id);
    /* Submit it again, in case it became durable before the scheduler had a record to update. */
    TRY(capture_submit(id, spec->org_id, SNAPSHOT_SEALED, trace, err));
    if (salvage.damaged)
        return fail(err, EUCLEAN, "its disk may be damaged, and its files can be read in %s", id);
    return 0;
}

int salvage_disk(struct vm *vm, const struct sandbox_spec *spec,
                 const struct sandbox_report *report, struct error *err)
{
    bool with_host = vm_how_ended(vm) == VM_END_HOST;

    host_recoveries += with_host;
    int result = try_salvage(vm, spec, report, err);
    host_recoveries -= with_host;

    for (int64_t retry_ms = FIRST_RETRY_MS; result < 0 && result != -EUCLEAN;
         retry_ms = MIN(2 * retry_ms, MAX_RETRY_MS)) {
        if (fiber_sleep(retry_ms) < 0)
            return fail(err, ECANCELED, "the disk is no longer wanted");
        log_warning("keep the disk of %s: %s", spec->sandbox_id, err->message);
        result = try_salvage(vm, spec, report, err);
    }
    return result;
}

static void salvage_and_remove(void *argument)
{
    AUTO_FREE struct superseded_vm *job = argument;
    struct error err;

    /* A download may fail for good, and that must not keep the whole node out of service. */
    bool is_stranded = stage_complete_disk(job->vm, &err) < 0;
    host_recoveries -= is_stranded;
    if (salvage_disk(job->vm, job->spec, NULL, &err) < 0)
        log_warning("%s: %s", job->spec->sandbox_id, err.message);
    host_recoveries -= !is_stranded;
    vm_destroy(job->vm);
    record_free(job->spec);
}

void salvage_in_background(const char *vm_id, const struct vm_record *record)
{
    struct superseded_vm *job = NEW(struct superseded_vm);

    job->vm = driver_new_vm(vm_id, record->spec->shape, record->machine);
    job->spec = record_copy(MESSAGE_OF(sandbox_spec, record->spec));
    job->vm->snapshot_id = id_copy(record->latest_id ?: record->snapshot_id);
    /*
     * The node reports a fault until this is done, or the sandbox could be woken from an older
     * snapshot.
     */
    host_recoveries++;
    fiber_spawn(salvage_and_remove, job);
}

bool salvage_is_recovering_host(void)
{
    return host_recoveries > 0;
}
