#include "services/node/start/restore.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/node/drivers/drivers.h"
#include "services/node/host/cpu.h"
#include "services/node/host/node.h"
#include "services/node/start/modules.h"
#include "services/node/start/preload_memory.h"
#include "services/node/start/prestarted_vmm.h"
#include "services/node/start/restore_limit.h"
#include "services/node/start/stage.h"
#include "services/node/vm/agent.h"
#include "services/node/vm/vmm.h"

#define RESTORE_TIMEOUT MINUTES(2)

static int check_machine(const struct machine *needed, struct error *err)
{
    if (!needed)
        return fail(err, ENOEXEC, "it holds a disk, and no memory");

    AUTO_FREE char *build =
        xasprintf("%s/" VMMS_DIRECTORY "/%s", setting_text(SETTING_STATE), needed->build);
    if (!node_cpu(needed->accelerator))
        return fail(err, ENOEXEC, "it needs the accelerator '%s', and this node's is '%s'",
                    needed->accelerator, node.machine->accelerator);
    TRY(cpu_check(needed->cpu, node_cpu(needed->accelerator), err));
    if (!driver_find(needed->runtime) || (!file_exists(build) && errno == ENOENT))
        return fail(err, ENOEXEC, "it needs the VMM build %s, which this node does not have",
                    needed->build);
    return 0;
}

static int restore_within_limit(struct vm *vm, const char *org_id, struct error *err)
{
    AUTO_RESTORE_SLOT struct restore_slot slot = {0};

    TRY(restore_slot_acquire(&slot, org_id, err));
    /* A base snapshot is restored so often that it stays in the host's page cache. */
    if (!text_after(vm->snapshot_id.text, BASE_PREFIX))
        preload_memory(vm->snapshot_id.text);
    TRY(vm->driver->restore(vm, err));
    prestarted_vmm_refill();
    return agent_await_restore(vm, deadline_in(RESTORE_TIMEOUT), err);
}

static int load_manifest(const struct vm *vm, const struct manifest **manifest, struct error *err)
{
    AUTO_FREE char *path = stage_file_path(vm, FILE_MANIFEST);

    return store_load_manifest_file(path, manifest, err);
}

static int restore_into(struct vm *vm, const char *snapshot_id, struct trace_context trace,
                        struct error *err)
{
    AUTO_RECORD const struct manifest *manifest = NULL;

    vm->snapshot_id = vm->latest_id = id_copy(snapshot_id);
    if (stage_snapshot(vm, 0, trace, err) < 0 || load_manifest(vm, &manifest, err) < 0 ||
        check_machine(manifest->machine, err) < 0)
        return fail_context(err, "restore %s", snapshot_id);

    /*
     * If the guest sees this host's CPU, it may use any of its features, so its next snapshot needs
     * them.
     */
    struct machine machine = *manifest->machine;
    const struct driver *driver = driver_find(machine.runtime);
    if (!driver->restores_cpuid)
        machine.cpu = node_cpu(machine.accelerator);
    vm_configure(vm, manifest->shape, &machine, driver);
    vm->restored = true;
    TRY(modules_add_from_snapshot(vm, err));
    return restore_within_limit(vm, trace.org_id, err) < 0 ? vm_explain_failure(vm, err) : 0;
}

int vm_restore(struct vm **restored, const char *snapshot_id, bool may_start_lazily,
               struct trace_context trace, struct error *err)
{
    AUTO_VM struct vm *vm = prestarted_vmm_take(snapshot_id);

    if (vm && restore_into(vm, snapshot_id, trace, err) < 0) {
        /* If the prestarted VMM died before it got the snapshot, try again with a new one. */
        if (!vm->prestarted || !vm->end)
            return failed(err);
        release_vm(&vm);
    }
    if (!vm) {
        vm = driver_new_vm(NULL, &(struct shape){0}, node.machine);
        vm->may_start_lazily = may_start_lazily;
        TRY(restore_into(vm, snapshot_id, trace, err));
    }
    *restored = TAKE(vm);
    return 0;
}
