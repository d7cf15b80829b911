#include "services/node/vm/vm.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include "services/node/host/lease.h"
#include "services/node/vm/driver.h"
#include "services/node/vm/vmm_watchdog.h"

#define KEEPER_TIMEOUT SECONDS(30)
#define KEEPER_RETRY_MS 100
/* How long after a connection breaks the keeper may take to tell that the VMM has ended. */
#define END_NOTICE_TIMEOUT 250
#define MAX_CONSOLE_IN_ERROR 700

void vm_configure(struct vm *vm, const struct shape *shape, const struct machine *machine)
{
    record_free(vm->machine);
    vm->shape = *shape;
    vm->machine = record_copy(MESSAGE_OF(machine, machine));
    vm->driver = driver_find(machine->runtime);
}

struct vm *vm_new(const char *id, const struct shape *shape, const struct machine *machine)
{
    struct vm *vm = NEW(struct vm);

    vm->id = id ? id_copy(id) : id_new("vm-");
    vm_configure(vm, shape, machine);
    return vm;
}

bool vm_uses_kvm(const struct vm *vm)
{
    return text_equal(vm->machine->accelerator, "kvm");
}

char *vm_shared_path(const struct vm *vm, const char *name)
{
    char relative[64];

    return store_path(STORE_VMS, vm->id.text, FORMAT(relative, VM_SHARED "/%s", name));
}

int vm_make_directory(const struct vm *vm, struct error *err)
{
    AUTO_FREE char *directory = vm_shared_path(vm, "");

    return directory_make(directory, 0700, err);
}

int vm_create_shared_file(const struct vm *vm, const char *name, int64_t size, struct error *err)
{
    AUTO_FREE char *path = vm_shared_path(vm, name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);

    return fd < 0 || fchmod(fd, 0660) < 0 || ftruncate(fd, size) < 0 ? fail_errno(err, "%s", path)
                                                                     : 0;
}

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

/* A keeper that is being replaced is waited for. The new one knows nothing of the last attempt. */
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
    struct keeper_launch launch = {
        .vm_id = vm->id.text,
        .build = vm->machine->build,
        .arguments = arguments,
        .snapshot_id = how == VM_RESTORE ? vm->snapshot_id.text : NULL,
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

    /* The trace that follows a panic pushes its cause out of the last lines. */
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

const char *vm_latest_snapshot(const struct vm *vm)
{
    return *vm->latest_id.text ? vm->latest_id.text : vm->snapshot_id.text;
}

void vm_add_user(struct vm *vm, struct vm_user *user)
{
    *user = (struct vm_user){.vm = vm, .fiber = fiber_self()};
    LIST_INSERT_HEAD(&vm->users, user, link);
    vm->user_count++;
}

void vm_remove_user(struct vm_user *user)
{
    if (!user->vm)
        return;
    LIST_REMOVE(user, link);
    user->vm->user_count--;
    condition_broadcast(&user->vm->user_left);
}

static int destroy_vmm(const char *vm_id, struct error *err)
{
    return keeper_request((struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_destroy, vm_id),
                                               TYPE(keeper_ended), .deadline = NO_DEADLINE},
                          err);
}

void vm_destroy_by_id(const char *id)
{
    AUTO_SHIELD bool shield = fiber_shield();
    struct error err;

    /* A keeper that is out of reach has ended, and its VMMs with it. */
    if (destroy_vmm(id, &err) < 0 && err.code != ENOLINK)
        log_warning("destroy %s: %s", id, err.message);
    if (store_remove(STORE_VMS, id, &err) < 0)
        log_warning("%s", err.message);
}

void vm_disconnect(struct vm *vm)
{
    AUTO_SHIELD bool shield = fiber_shield();

    fiber_stop(TAKE(vm->watcher));
    while (!LIST_EMPTY(&vm->users)) {
        struct vm_user *user;

        LIST_FOREACH (user, &vm->users, link)
            fiber_cancel(user->fiber);
        condition_wait(&vm->user_left, NO_DEADLINE);
    }
}

int vm_kill(struct vm *vm, struct error *err)
{
    vm_disconnect(vm);
    return destroy_vmm(vm->id.text, err);
}

void vm_destroy(struct vm *vm)
{
    AUTO_SHIELD bool shield = fiber_shield();

    if (!vm)
        return;
    vm_disconnect(vm);
    stream_free(vm->agent);
    stream_free(vm->control);
    vm_destroy_by_id(vm->id.text);
    record_free(vm->machine);
    record_free(vm->end);
    free(vm);
}

void release_vm(struct vm **vm)
{
    vm_destroy(TAKE(*vm));
}
