#include "services/node/salvage.h"

#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/text.h"
#include "schemas/store.h"
#include "services/node/capture.h"

#define FIRST_RETRY_MS 100
#define MAX_RETRY_MS SECONDS(5)

struct superseded_vm {
    struct vm *vm;
    const struct sandbox_spec *spec;
};

static size_t host_recoveries;

static int write_snapshot(struct vm *vm, const char *snapshot_id, struct error *err)
{
    AUTO_FREE char *disk = vm_shared_path(vm, FILE_DISK);

    if (!capture_is_written(snapshot_id) && !file_exists(disk) && errno == ENOENT)
        return fail(err, EUCLEAN, "it is no longer in the node's store");
    return capture_write(vm, &(struct capture_plan){snapshot_id, .disk_only = true, .ended = true},
                         err);
}

/* The snapshot is named for the VM, so a later attempt or run of this service can finish it. */
static int attempt(struct vm *vm, const struct sandbox_spec *spec,
                   const struct sandbox_report *report, struct error *err)
{
    struct id id = id_with_prefix("snap_", vm->id.text);
    struct lineage lineage = {.org_id = spec->org_id};
    struct publication sealed = {
        SANDBOX_SUPERSEDED, spec->sandbox_id, lineage,
        MESSAGE(salvage, spec->sandbox_id, spec->generation, id.text, &vm->shape, report)};
    AUTO_EVENT struct bus_event *recorded = NULL;

    TRY(vm_kill(vm, err));
    TRY(write_snapshot(vm, id.text, err));
    TRY(capture_hand_over(id.text, spec->org_id, SNAPSHOT_SEALED, lineage, err));
    /* An answer about another of the sandbox's disks may come late. */
    do
        TRY(bus_publish_until(sealed, SANDBOX_SALVAGED, NO_DEADLINE, &recorded, err));
    while (!text_equal(((const struct salvage *)recorded->body)->snapshot_id, id.text));
    log_info("kept the disk of generation %ld of %s as %s", spec->generation, spec->sandbox_id,
             id.text);
    /* It may have become durable before there was a record to say so. */
    return capture_hand_over(id.text, spec->org_id, SNAPSHOT_SEALED, lineage, err);
}

int salvage_disk(struct vm *vm, const struct sandbox_spec *spec,
                 const struct sandbox_report *report, struct error *err)
{
    bool with_host = vm_how_ended(vm) == VM_END_HOST;

    host_recoveries += with_host;
    int result = attempt(vm, spec, report, err);
    host_recoveries -= with_host;

    for (int64_t pause = FIRST_RETRY_MS; result < 0 && result != -EUCLEAN;
         pause = MIN(2 * pause, MAX_RETRY_MS)) {
        if (fiber_sleep(pause) < 0)
            return fail(err, ECANCELED, "the disk is no longer wanted");
        log_warning("keep the disk of %s: %s", spec->sandbox_id, err->message);
        result = attempt(vm, spec, report, err);
    }
    return result;
}

static void salvage_and_remove(void *argument)
{
    AUTO_FREE struct superseded_vm *job = argument;
    struct error err;

    if (salvage_disk(job->vm, job->spec, NULL, &err) < 0)
        log_warning("keep the disk of %s: %s", job->spec->sandbox_id, err.message);
    vm_destroy(job->vm);
    record_free(job->spec);
}

void salvage_in_background(const char *vm_id, const struct vm_record *record)
{
    struct superseded_vm *job = NEW(struct superseded_vm);

    job->vm = vm_new(vm_id, record->spec->shape, record->machine);
    job->spec = record_copy(MESSAGE_OF(sandbox_spec, record->spec));
    job->vm->snapshot_id = id_copy(record->latest_id ?: record->snapshot_id);
    vm_set_ended_with_keeper(job->vm);
    fiber_spawn(salvage_and_remove, job);
}

bool salvage_is_recovering_host(void)
{
    return host_recoveries > 0;
}
