#include "services/node/start/restore.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "schemas/guest.h"
#include "services/node/host/arch.h"
#include "services/node/host/cpu.h"
#include "services/node/host/node.h"
#include "services/node/start/preload_memory.h"
#include "services/node/start/prestarted_vmm.h"
#include "services/node/start/restore_limit.h"
#include "services/node/vm/agent.h"
#include "services/node/vm/driver.h"

#define STAGING_TIMEOUT MINUTES(5)
#define RESTORE_TIMEOUT MINUTES(2)

/*
 * A panic or a reboot ends the VMM. Expedited RCU makes the guest's mounts and cgroups quick, and
 * zeroing pages at once would only make more of them dirty. The security modules left out have no
 * policy, and like pressure accounting would only lengthen each command. Compacting memory ahead of
 * need would wake an idle guest twice a second.
 */
#define KERNEL_ARGUMENTS \
    "quiet loglevel=4 reboot=t panic=-1 pci=off i8042.nokbd i8042.noaux " \
    "rcupdate.rcu_expedited=1 init_on_alloc=0 cryptomgr.notests audit=0 nowatchdog " \
    "lsm=landlock,lockdown,yama psi=0 sysctl.vm.compaction_proactiveness=0"

static int stage(const char *vm_id, const char *snapshot_id, int64_t disk_mib,
                 struct trace_context trace, struct error *err)
{
    struct publication wanted = {SNAPSHOT_WANTED, vm_id, trace,
                                 MESSAGE(staging, vm_id, snapshot_id, disk_mib)};
    AUTO_FREE char *directory = store_path(STORE_VMS, vm_id, NULL);
    AUTO_EVENT struct bus_event *staged = NULL;

    /* Made here, so that files which come after this has given up find nowhere to go. */
    if (directory_make(directory, 0700, err) < 0)
        return err->code == ENOSPC ? fail_context(err, "the node's store is full") : failed(err);

    TRY(bus_publish_until(wanted, SNAPSHOT_STAGED, deadline_in(STAGING_TIMEOUT), &staged, err));

    const struct staging *outcome = staged->body;
    return outcome->error ? fail(err, EIO, "%s", outcome->error) : 0;
}

static int make_blank_disk(const struct vm *vm, struct error *err)
{
    return vm_make_directory(vm, err)
               ?: vm_create_shared_file(vm, FILE_DISK, MIB(vm->shape.disk_mib), err);
}

int vm_boot(struct vm *vm, const char *snapshot_id, struct trace_context trace, int64_t deadline,
            struct error *err)
{
    AUTO_FREE char *arguments = xasprintf("console=%s " KERNEL_ARGUMENTS " %s%s", arch.console,
                                          vm_uses_kvm(vm) ? "" : arch_emulation_arguments(),
                                          snapshot_id ? "" : " " PROBE_ARGUMENT "=1");

    vm->snapshot_id = id_copy(snapshot_id);
    TRY(snapshot_id ? stage(vm->id.text, snapshot_id, vm->shape.disk_mib, trace, err)
                    : make_blank_disk(vm, err));
    if (vm->driver->boot(vm, arguments, err) < 0 || agent_await_boot(vm, deadline, err) < 0)
        return vm_explain_failure(vm, err);
    return 0;
}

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
    /* A base snapshot is restored too often to have left the host's memory. */
    if (!text_after(vm->snapshot_id.text, BASE_PREFIX))
        preload_memory(vm->snapshot_id.text);
    TRY(vm->driver->restore(vm, err));
    prestarted_vmm_refill();
    return agent_await_restore(vm, deadline_in(RESTORE_TIMEOUT), err);
}

static int restore_into(struct vm *vm, const char *snapshot_id, struct trace_context trace,
                        struct error *err)
{
    AUTO_RECORD const struct manifest *manifest = NULL;

    if (stage(vm->id.text, snapshot_id, 0, trace, err) < 0 ||
        store_load_manifest(snapshot_id, &manifest, err) < 0 ||
        check_machine(manifest->machine, err) < 0)
        return fail_context(err, "restore %s", snapshot_id);

    /* Programs will use whatever features they find, so the guest's next snapshot needs those. */
    struct machine machine = *manifest->machine;
    if (!driver_find(machine.runtime)->restores_cpuid)
        machine.cpu = node_cpu(machine.accelerator);
    vm_configure(vm, manifest->shape, &machine);
    vm->snapshot_id = vm->latest_id = id_copy(snapshot_id);
    vm->restored = true;
    return restore_within_limit(vm, trace.org_id, err) < 0 ? vm_explain_failure(vm, err) : 0;
}

int vm_restore(struct vm **restored, const char *snapshot_id, struct trace_context trace,
               struct error *err)
{
    AUTO_VM struct vm *vm = prestarted_vmm_take(snapshot_id);

    if (vm && restore_into(vm, snapshot_id, trace, err) < 0) {
        /* A spare that ended before it had a guest says nothing of the snapshot. */
        if (!vm->prestarted || !vm->end)
            return failed(err);
        release_vm(&vm);
    }
    if (!vm) {
        vm = vm_new(NULL, &(struct shape){0}, node.machine);
        TRY(restore_into(vm, snapshot_id, trace, err));
    }
    *restored = TAKE(vm);
    return 0;
}
