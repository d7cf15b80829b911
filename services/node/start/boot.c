#include "services/node/start/boot.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "schemas/guest.h"
#include "services/node/drivers/drivers.h"
#include "services/node/host/arch.h"
#include "services/node/host/node.h"
#include "services/node/start/modules.h"
#include "services/node/start/stage.h"
#include "services/node/vm/agent.h"
#include "services/node/vm/vmm.h"

/*
 * A panic or a reboot ends the VMM. Expedited RCU makes the guest's mounts and cgroups quick, and
 * zeroing pages at once would only make more of them dirty. The security modules left out have no
 * policy, and like pressure accounting would only lengthen each command. Compacting memory ahead of
 * need would wake an idle guest twice a second.
 */
#define KERNEL_ARGUMENTS \
    "quiet loglevel=4 reboot=t panic=-1 pci=off i8042.nokbd i8042.noaux " \
    "rcupdate.rcu_expedited=1 init_on_alloc=0 init_on_free=0 cryptomgr.notests audit=0 " \
    "nowatchdog " \
    "lsm=landlock,lockdown,yama psi=0 net.ifnames=0 sysctl.vm.compaction_proactiveness=0"

static int make_blank_disk(const struct vm *vm, struct error *err)
{
    TRY(vm_make_directory(vm, err));
    return vm_create_shared_file(vm, FILE_DISK, MIB(vm->shape.disk_mib), err);
}

int vm_boot(struct vm *vm, const char *snapshot_id, struct trace_context trace, int64_t deadline,
            struct error *err)
{
    AUTO_FREE char *arguments = xasprintf("console=%s " KERNEL_ARGUMENTS " %s%s", arch.console,
                                          vm_uses_kvm(vm) ? "" : arch_emulation_arguments(),
                                          snapshot_id ? "" : " " PROBE_ARGUMENT "=1");

    vm->snapshot_id = id_copy(snapshot_id);
    TRY(snapshot_id ? stage_snapshot(vm, vm->shape.disk_mib, trace, err)
                    : make_blank_disk(vm, err));
    TRY(modules_add_from_boot_image(vm, err));
    if (vm->driver->boot(vm, arguments, err) < 0 || agent_await_boot(vm, deadline, err) < 0)
        return vm_explain_failure(vm, err);
    return 0;
}

int vm_boot_from_disk(const char *source, const struct shape *shape, bool is_awaited,
                      struct trace_context trace, struct vm **booted, struct error *err)
{
    AUTO_VM struct vm *vm = driver_new_vm(NULL, shape, node.machine);

    vm->may_start_lazily = is_awaited;
    TRY(vm_boot(vm, source, trace, deadline_in(BOOT_TIMEOUT), err));
    if (agent_await_services(vm, err) < 0)
        log_warning("%s: %s", vm->id.text, err->message);
    if (!is_awaited)
        TRY(vm_try_start_script(vm, err));
    *booted = TAKE(vm);
    return 0;
}

int vm_try_start_script(struct vm *vm, struct error *err)
{
    if (agent_run_start_script(vm, err) == 0)
        return 0;
    if (vm->end || err->code == ECANCELED)
        return failed(err);
    log_warning("%s: %s", vm->id.text, err->message);
    return 0;
}
