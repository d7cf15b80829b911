#include "services/node/vm/vmm.h"

#include <string.h>

#include "common/storage/store.h"
#include "lib/text.h"
#include "services/node/host/lease.h"
#include "services/node/vm/vmm_watchdog.h"

#define KEEPER_TIMEOUT SECONDS(30)
#define KEEPER_RETRY_MS 100
/*
 * After a connection to the VM breaks, the keeper may take this long to report that the VMM ended.
 */
#define END_NOTICE_TIMEOUT 250
#define MAX_CONSOLE_IN_ERROR 700

void vm_set_ended_with_keeper(struct vm *vm)
{
    record_free(vm->end);
    vm->end = record_copy(MESSAGE(keeper_ended, .cause = "ended with its keeper or its host",
                                  .console = "", .with_keeper = true));
}

enum vm_end vm_how_ended(const struct vm *vm)
{
    if (!vm->end)
        return VM_END_CRASH;
    return vm->end->with_keeper ? VM_END_HOST : vm_end_from_console(vm->end->console);
}

static void watch_vmm(void *argument)
{
    struct vm *vm = argument;
    AUTO_STOP struct fiber *watchdog = fiber_start(vmm_watchdog_loop, vm);
    struct keeper_call call = {KEEPER_NODE_SOCKET, MESSAGE(keeper_wait, vm->id.text),
                               TYPE(keeper_ended), &vm->end, .deadline = NO_DEADLINE};
    struct error err;
    int result = keeper_request(call, &err);

    fiber_cancel(watchdog);
    if (result == -ECANCELED)
        return;
    if (result < 0)
        vm_set_ended_with_keeper(vm);
    if (vm->on_end)
        vm->on_end(vm->owner);
}

void vm_watch(struct vm *vm)
{
    vm->watcher = fiber_start(watch_vmm, vm);
}

/* Retries while the keeper is restarting. That is safe, since a new keeper has no VMMs. */
static int request_launch(struct keeper_launch *launch, struct error *err)
{
    int64_t deadline = deadline_in(KEEPER_TIMEOUT);
    int result;

    do {
        TRY(lease_await(err));
        launch->tenure = lease_tenure();
        launch->lease_end_ms = lease_end();
        result = keeper_request(
            (struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE_OF(keeper_launch, launch)}, err);
    } while (result == -ENOLINK && now_ms() < deadline && fiber_sleep(KEEPER_RETRY_MS) == 0);
    return result;
}

int vm_launch(struct vm *vm, enum vm_launch how, const char *const *arguments, struct error *err)
{
    bool is_lazy = vm_is_incomplete(vm);
    struct keeper_launch launch = {
        .vm_id = vm->id.text,
        .build = vm->machine->build,
        .arguments = arguments,
        .snapshot_id = how == VM_RESTORE && !is_lazy ? vm->snapshot_id.text : NULL,
        .lazy_snapshot_id = is_lazy ? vm->snapshot_id.text : NULL,
        .boot_image = how == VM_BOOT ? vm->machine->boot_image : NULL,
        .kvm = vm_uses_kvm(vm),
        .vcpu = vm->shape.vcpu,
        .memory_mib = vm->shape.memory_mib,
    };

    TRY(vm_create_shared_file(vm, FILE_STATE, 0, err));
    TRY(request_launch(&launch, err));
    vm->prestarted = how == VM_PRESTART;
    vm_watch(vm);
    return 0;
}

int vm_attach_snapshot(struct vm *vm, struct error *err)
{
    TRY(lease_await(err));
    TRY(keeper_request(
        (struct keeper_call){KEEPER_NODE_SOCKET,
                             MESSAGE(keeper_furnish, vm->id.text, vm->snapshot_id.text,
                                     vm->shape.vcpu, vm->shape.memory_mib)},
        err));
    vm->prestarted = false;
    return 0;
}

int vm_explain_failure(struct vm *vm, struct error *err)
{
    if (vm->watcher)
        fiber_await(vm->watcher, deadline_in(END_NOTICE_TIMEOUT));
    if (!vm->end && vm_storage_wait(vm))
        return fail_context(err, "%s", vm->storage_wait);
    if (!vm->end)
        return failed(err);
    if (vm_how_ended(vm) == VM_END_REBOOT)
        return fail(err, EIO, "the guest rebooted");
    if (vm_how_ended(vm) == VM_END_POWEROFF)
        return fail(err, EIO, "the guest powered off");

    const char *console = vm->end->console;
    const char *panic = strstr(console, "Kernel panic");
    size_t length = strlen(console);
    char headline[128] = "";

    /* The stack trace after a panic pushes the panic's message out of the last lines. */
    if (panic)
        FORMAT(headline, " after \"%.*s\"", (int)strcspn(panic, "\n"), panic);
    if (length > MAX_CONSOLE_IN_ERROR)
        console = strchr(console + length - MAX_CONSOLE_IN_ERROR, '\n')
                      ?: console + length - MAX_CONSOLE_IN_ERROR;
    return fail(err, EIO, "the VM's %s %s%s%s%s", vm->machine->runtime, vm->end->cause, headline,
                length ? "; its console ended with:\n" : "", console + (*console == '\n'));
}

int vm_pause(struct vm *vm, struct error *err)
{
    vm->paused = true;
    vm->busy = false;
    return vm->driver->pause(vm, err);
}

int vm_resume(struct vm *vm, struct error *err)
{
    if (vm->paused)
        TRY(vm->driver->resume(vm, err));
    vm->paused = false;
    return 0;
}
