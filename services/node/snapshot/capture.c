#include "services/node/snapshot/capture.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "services/node/space/free_space.h"
#include "services/node/space/usage.h"
#include "services/node/start/stage.h"
#include "services/node/vm/agent.h"
#include "services/node/vm/vmm.h"

#define STORAGE_TIMEOUT MINUTES(10)

struct capture_job {
    struct vm *vm;
    struct capture_plan *plan;
    const char *parent_id;
    int memory;
};

static void job_done(struct capture_job *job)
{
    release_fd(&job->memory);
}

static char *incoming_path(const struct capture_job *job, const char *name)
{
    return store_path(STORE_INCOMING, job->plan->snapshot_id, name);
}

/* Creates the memory file, as a clone of the VM's latest snapshot's if that still exists. */
static int open_memory(struct capture_job *job, struct error *err)
{
    struct vm *vm = job->vm;
    AUTO_FREE char *memory = incoming_path(job, FILE_MEMORY);

    vm->all_pages = false;
    if (*vm->latest_id.text) {
        AUTO_FREE char *latest = store_path(STORE_SNAPSHOTS, vm->latest_id.text, FILE_MEMORY);

        int result = file_clone(latest, memory, 0644, &job->memory, err);
        if (result != -ENOENT)
            return result;
        vm->all_pages = true;
        job->parent_id = NULL;
    }
    job->memory = open(memory, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (job->memory < 0 || ftruncate(job->memory, MIB(vm->shape.memory_mib)) < 0)
        return fail_errno(err, "%s", memory);
    return 0;
}

static int make_files(void *argument, struct error *err)
{
    struct capture_job *job = argument;
    AUTO_FREE char *directory = incoming_path(job, NULL);

    TRY(tree_remove(directory, err));
    TRY(directory_make(directory, 0700, err));
    return job->plan->disk_only ? 0 : open_memory(job, err);
}

/* Pausing a VMM flushes its disk. Doing most of that beforehand shortens the pause. */
static int write_disk_back(void *argument, struct error *err)
{
    const struct capture_job *job = argument;
    AUTO_FREE char *path = vm_shared_path(job->vm, FILE_DISK);
    AUTO_CLOSE int disk = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

    if (disk < 0 || fdatasync(disk) < 0)
        return fail_errno(err, "write the VM's disk back");
    return 0;
}

static int clone_live_file(const struct capture_job *job, const char *name, struct error *err)
{
    AUTO_FREE char *live = vm_shared_path(job->vm, name);
    AUTO_FREE char *copy = incoming_path(job, name);

    return file_clone(live, copy, 0644, NULL, err);
}

static int clone_disk(void *job, struct error *err)
{
    return clone_live_file(job, FILE_DISK, err);
}

/* The manifest is written last, so its presence shows that a capture is complete. */
static int finish_files(void *argument, struct error *err)
{
    const struct capture_job *job = argument;
    const struct capture_plan *plan = job->plan;
    const struct vm *vm = job->vm;
    AUTO_FREE char *manifest = incoming_path(job, FILE_MANIFEST);

    /* btrfs commits in order, so after this no crash can keep the manifest but lose these pages. */
    if (!plan->disk_only && sync_file_range(job->memory, 0, 0, SYNC_FILE_RANGE_WRITE_AND_WAIT) < 0)
        return fail_errno(err, "write the guest's memory back");
    if (!plan->disk_only)
        TRY(clone_live_file(job, FILE_STATE, err));
    if (!plan->disk_only && vm->machine->has_modules)
        TRY(clone_live_file(job, FILE_MODULES, err));
    return record_save(manifest,
                       MESSAGE(manifest, MANIFEST_VERSION, plan->snapshot_id,
                               .parent_id = job->parent_id, .created_us = wall_us(),
                               .shape = &vm->shape,
                               .machine = plan->disk_only ? NULL : vm->machine),
                       err);
}

static int write_snapshot(struct capture_job *job, struct error *err)
{
    struct capture_plan *plan = job->plan;
    struct vm *vm = job->vm;

    TRY(plan->vmm_ended ? stage_complete_disk(vm, err) : stage_complete(vm, err));
    if (!plan->vmm_ended)
        TRY(space_prepare_capture(vm, plan->resume, err));
    TRY(worker_run(make_files, job, err));
    if (!plan->disk_only)
        TRY(vm->driver->prepare(vm, job->memory, err));
    TRY(worker_run(write_disk_back, job, err));
    if (!plan->disk_only && !plan->frozen)
        agent_freeze(vm);

    int64_t began = now_us();
    vm->usage.is_capturing = true;
    if (!plan->vmm_ended)
        TRY(vm_pause(vm, err));
    if (!plan->disk_only)
        TRY(vm->driver->capture(vm, job->memory, err));
    TRY(worker_run(clone_disk, job, err));
    if (plan->resume)
        TRY(vm_resume(vm, err));
    plan->stopped_us = now_us() - began;
    if (plan->resume)
        agent_thaw(vm);
    if (!plan->disk_only && vm->driver->finish)
        TRY(vm->driver->finish(vm, job->memory, err));
    /* Cloning wrote the disk back, so by now the keeper knows of any write that the clone lacks. */
    if (!plan->vmm_ended)
        TRY(usage_end_capture(vm, plan->snapshot_id, err));
    return worker_run(finish_files, job, err);
}

int capture_write(struct vm *vm, struct capture_plan *plan, struct error *err)
{
    AUTO(job_done) struct capture_job job = {
        .vm = vm, .plan = plan, .parent_id = vm_latest_snapshot(vm), .memory = -1};

    if (capture_is_written(plan->snapshot_id))
        return 0;
    if (write_snapshot(&job, err) < 0) {
        vm->last_capture_succeeded = false;
        usage_abandon_capture(vm);
        capture_discard(plan->snapshot_id);
        return failed(err);
    }
    if (!plan->disk_only) {
        vm->latest_id = id_copy(plan->snapshot_id);
        vm->last_capture_succeeded = true;
        vm->usage.freed = 0;
    }
    return 0;
}

/* Checks `incoming` first, because sealing creates the snapshot before it removes that. */
bool capture_is_written(const char *snapshot_id)
{
    AUTO_FREE char *manifest = store_path(STORE_INCOMING, snapshot_id, FILE_MANIFEST);
    struct stat status;

    /* A power cut can leave the file empty. */
    return (stat(manifest, &status) == 0 && status.st_size > 0) || store_has_snapshot(snapshot_id);
}

static int publish_and_await(struct publication captured, enum event_kind until, int64_t deadline,
                             struct error *err)
{
    AUTO_EVENT struct bus_event *reply = NULL;

    TRY(bus_publish_until(captured, until, deadline, &reply, err));

    const struct capture *outcome = reply->body;
    return outcome->error ? fail(err, EIO, "%s", outcome->error) : 0;
}

int capture_submit(const char *snapshot_id, const char *org_id, enum event_kind until,
                   struct trace_context trace, struct error *err)
{
    struct publication captured = {SNAPSHOT_CAPTURED, snapshot_id, trace,
                                   MESSAGE(capture, snapshot_id, .org_id = org_id)};
    int64_t deadline = deadline_in(STORAGE_TIMEOUT);

    TRY(publish_and_await(captured, SNAPSHOT_SEALED, deadline, err));
    return until == SNAPSHOT_SEALED ? 0 : publish_and_await(captured, until, deadline, err);
}

void capture_discard(const char *snapshot_id)
{
    struct error err;

    if (!capture_is_written(snapshot_id) && store_remove(STORE_INCOMING, snapshot_id, &err) < 0)
        log_warning("%s", err.message);
}
