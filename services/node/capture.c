#include "services/node/capture.h"

#include <fcntl.h>

#include "lib/alloc.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/worker.h"
#include "schemas/store.h"
#include "services/node/agent.h"
#include "services/node/driver.h"

#define FLUSH_PATIENCE SECONDS(10)
#define SEAL_PATIENCE MINUTES(5)

struct taking {
    struct vm *vm;
    const char *snapshot_id;
    int memory;
};

static int prepare_files(void *argument, struct error *err)
{
    struct taking *taking = argument;
    AUTO_FREE char *directory = store_path(STORE_INCOMING, taking->snapshot_id, NULL);
    AUTO_FREE char *memory = store_path(STORE_INCOMING, taking->snapshot_id, FILE_MEMORY);

    TRY(tree_remove(directory, err));
    TRY(directory_make(directory, 0700, err));
    taking->memory = open(memory, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (taking->memory < 0 || ftruncate(taking->memory, MIB(taking->vm->shape.memory_mib)) < 0)
        return fail_errno(err, "%s", memory);
    return 0;
}

static int finish_files(void *argument, struct error *err)
{
    const struct taking *taking = argument;
    const struct vm *vm = taking->vm;
    AUTO_FREE char *manifest = store_path(STORE_INCOMING, taking->snapshot_id, FILE_MANIFEST);

    for (const char *const *name = TEXTS(FILE_DISK, FILE_STATE); *name; name++) {
        AUTO_FREE char *live = vm_shared_path(vm, *name);
        AUTO_FREE char *taken = store_path(STORE_INCOMING, taking->snapshot_id, *name);
        AUTO_CLOSE int clone = file_clone(live, taken, 0644, err);

        TRY(clone);
    }
    return record_save(manifest,
                       MESSAGE(manifest, MANIFEST_VERSION, taking->snapshot_id,
                               .parent_id = vm->snapshot_id.text, .created_us = wall_us(),
                               .shape = &vm->shape, .machine = vm->machine),
                       err);
}

int capture_vm(struct vm *vm, const char *snapshot_id, struct lineage lineage, struct error *err)
{
    struct publication captured = {SNAPSHOT_CAPTURED, snapshot_id, lineage,
                                   MESSAGE(capture, snapshot_id)};
    struct taking taking = {vm, snapshot_id, -1};
    AUTO_EVENT struct bus_event *sealed = NULL;
    int prepared = worker_run(prepare_files, &taking, err);
    AUTO_CLOSE int memory = taking.memory;

    TRY(prepared);
    /* Unflushed files are in the memory that is captured, so a guest that will not loses nothing.
     */
    if (agent_flush(vm, deadline_in(FLUSH_PATIENCE), err) < 0)
        log_warning("%s: %s", vm->id.text, err->message);
    if (vm->driver->pause(vm, err) < 0 || vm->driver->capture(vm, memory, err) < 0)
        return vm_explain(vm, err);
    TRY(worker_run(finish_files, &taking, err));
    TRY(bus_publish_until(captured, SNAPSHOT_SEALED, deadline_in(SEAL_PATIENCE), &sealed, err));

    const struct capture *outcome = sealed->body;
    return outcome->error ? fail(err, EIO, "%s", outcome->error) : 0;
}
