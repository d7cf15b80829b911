#include "services/node/vm.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/settings.h"
#include "lib/text.h"
#include "lib/worker.h"
#include "schemas/guest.h"
#include "schemas/store.h"
#include "services/node/agent.h"
#include "services/node/arch.h"
#include "services/node/driver.h"
#include "services/node/lease.h"
#include "services/node/node.h"
#include "services/node/pulse.h"
#include "services/node/spare.h"

#define STAGING_PATIENCE MINUTES(5)
#define KEEPER_PATIENCE SECONDS(30)
#define KEEPER_RETRY_MS 100
#define RESTORE_PATIENCE MINUTES(2)
/* How long after a connection breaks the keeper may take to tell that the VMM has ended. */
#define END_PATIENCE 250
#define CONSOLE_IN_ERROR 700
/* More VMs than this, starting at once for each CPU, only delay one another. */
#define RESTORES_PER_CPU 2

/*
 * A panic or a reboot ends the VMM. Expedited RCU makes the
 * guest's mounts and cgroups quick, and zeroing pages at once would only make more of them dirty.
 * The security modules left out have no policy, and would only lengthen each open and exec.
 */
#define KERNEL_ARGUMENTS \
    "quiet loglevel=4 reboot=t panic=-1 pci=off i8042.nokbd i8042.noaux " \
    "rcupdate.rcu_expedited=1 init_on_alloc=0 cryptomgr.notests audit=0 nowatchdog " \
    "lsm=landlock,lockdown,yama psi=0"

static void describe(struct vm *vm, const struct shape *shape, const struct machine *machine)
{
    record_free(vm->machine);
    vm->shape = *shape;
    vm->machine = record_copy(MESSAGE_OF(machine, machine));
    vm->driver = driver_named(machine->runtime);
}

struct vm *vm_new(const char *id, const struct shape *shape, const struct machine *machine)
{
    struct vm *vm = NEW(struct vm);

    vm->id = id ? id_copy(id) : id_new("vm-");
    describe(vm, shape, machine);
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

int vm_share_file(const struct vm *vm, const char *name, int64_t size, struct error *err)
{
    AUTO_FREE char *path = vm_shared_path(vm, name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);

    return fd < 0 || fchmod(fd, 0660) < 0 || ftruncate(fd, size) < 0 ? fail_errno(err, "%s", path)
                                                                     : 0;
}

static void watch(void *argument)
{
    struct vm *vm = argument;
    AUTO_STOP struct fiber *pulse = fiber_start(pulse_follow, vm);
    struct keeper_call call = {KEEPER_NODE_SOCKET, MESSAGE(keeper_wait, vm->id.text),
                               TYPE(keeper_ended), &vm->end, .deadline = NO_DEADLINE};
    struct error err;
    int result = keeper_ask(call, &err);

    fiber_cancel(pulse);
    if (result == -ECANCELED)
        return;
    if (result < 0) {
        record_free(vm->end);
        vm->end =
            record_copy(MESSAGE(keeper_ended, .cause = "ended with its keeper", .console = ""));
    }
    if (vm->on_end)
        vm->on_end(vm->owner);
}

void vm_watch(struct vm *vm)
{
    vm->watcher = fiber_start(watch, vm);
}

/* A keeper that is being replaced is waited for. The new one knows nothing of the last attempt. */
static int ask_to_launch(struct keeper_launch *launch, struct error *err)
{
    int64_t deadline = deadline_in(KEEPER_PATIENCE);
    int result;

    do {
        TRY(lease_await(err));
        launch->tenure = lease_tenure();
        launch->lease_end_ms = lease_end();
        result = keeper_ask(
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

    TRY(vm_share_file(vm, FILE_STATE, 0, err));
    TRY(ask_to_launch(&launch, err));
    vm->ahead = how == VM_AHEAD;
    vm_watch(vm);
    return 0;
}

int vm_furnish(struct vm *vm, struct error *err)
{
    vm->ahead = false;
    TRY(lease_await(err));
    return keeper_ask(
        (struct keeper_call){KEEPER_NODE_SOCKET,
                             MESSAGE(keeper_furnish, vm->id.text, vm->snapshot_id.text,
                                     vm->shape.vcpu, vm->shape.memory_mib)},
        err);
}

int vm_explain(struct vm *vm, struct error *err)
{
    if (vm->watcher)
        fiber_await(vm->watcher, deadline_in(END_PATIENCE));
    if (!vm->end)
        return failed(err);

    const char *console = vm->end->console;
    const char *panic = strstr(console, "Kernel panic");
    size_t length = strlen(console);
    char headline[128] = "";

    /* The trace that follows a panic pushes its cause out of the last lines. */
    if (panic)
        FORMAT(headline, " after \"%.*s\"", (int)strcspn(panic, "\n"), panic);
    if (length > CONSOLE_IN_ERROR)
        console = strchr(console + length - CONSOLE_IN_ERROR, '\n')
                      ?: console + length - CONSOLE_IN_ERROR;
    return fail(err, EIO, "the VM's %s %s%s%s%s", vm->machine->runtime, vm->end->cause, headline,
                length ? "; its console ended with:\n" : "", console + (*console == '\n'));
}

static int stage(const char *vm_id, const char *snapshot_id, int64_t disk_mib,
                 struct lineage lineage, struct error *err)
{
    struct publication wanted = {SNAPSHOT_WANTED, vm_id, lineage,
                                 MESSAGE(staging, vm_id, snapshot_id, disk_mib)};
    AUTO_FREE char *directory = store_path(STORE_VMS, vm_id, NULL);
    AUTO_EVENT struct bus_event *staged = NULL;

    /* Made here, so that files which come after this has given up find nowhere to go. */
    if (directory_make(directory, 0700, err) < 0)
        return err->code == ENOSPC ? fail_context(err, "the node's store is full") : failed(err);

    TRY(bus_publish_until(wanted, SNAPSHOT_STAGED, deadline_in(STAGING_PATIENCE), &staged, err));

    const struct staging *outcome = staged->body;
    return outcome->error ? fail(err, EIO, "%s", outcome->error) : 0;
}

int vm_make_directory(const struct vm *vm, struct error *err)
{
    AUTO_FREE char *directory = vm_shared_path(vm, "");

    return directory_make(directory, 0700, err);
}

static int make_blank_disk(const struct vm *vm, struct error *err)
{
    return vm_make_directory(vm, err) ?: vm_share_file(vm, FILE_DISK, MIB(vm->shape.disk_mib), err);
}

int vm_boot(struct vm *vm, const char *snapshot_id, struct lineage lineage, int64_t deadline,
            struct error *err)
{
    AUTO_FREE char *arguments = xasprintf("console=%s " KERNEL_ARGUMENTS " %s%s", arch.console,
                                          vm_uses_kvm(vm) ? "" : arch_emulation_arguments(),
                                          snapshot_id ? "" : " " PROBE_ARGUMENT "=1");

    vm->snapshot_id = id_copy(snapshot_id);
    TRY(snapshot_id ? stage(vm->id.text, snapshot_id, vm->shape.disk_mib, lineage, err)
                    : make_blank_disk(vm, err));
    if (vm->driver->boot(vm, arguments, err) < 0 || agent_await_boot(vm, deadline, err) < 0)
        return vm_explain(vm, err);
    return 0;
}

static int check_machine(const struct machine *needed, struct error *err)
{
    if (!needed)
        return fail(err, ENOEXEC, "it holds a disk, and no memory");

    AUTO_FREE char *build =
        xasprintf("%s/" STATE_VMMS "/%s", setting_text(SETTING_STATE), needed->build);
    if (!text_equal(needed->accelerator, node.machine->accelerator))
        return fail(err, ENOEXEC, "it needs the accelerator '%s', and this node's is '%s'",
                    needed->accelerator, node.machine->accelerator);
    if (!text_equal(needed->cpu, node.machine->cpu))
        return fail(err, ENOEXEC, "it needs the CPU '%s', and this node's is '%s'", needed->cpu,
                    node.machine->cpu);
    if (!driver_named(needed->runtime) || (!file_exists(build) && errno == ENOENT))
        return fail(err, ENOEXEC, "it needs the VMM build %s, which this node does not have",
                    needed->build);
    return 0;
}

static int restore_in_turn(struct vm *vm, struct error *err)
{
    static struct condition one_finished;
    static long restoring;

    while (restoring >= RESTORES_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN))
        if (condition_wait(&one_finished, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the VM is no longer wanted");

    restoring++;
    int result = vm->driver->restore(vm, err);
    if (result == 0) {
        spare_replace();
        result = agent_await_restore(vm, deadline_in(RESTORE_PATIENCE), err);
    }
    restoring--;
    condition_broadcast(&one_finished);
    return result;
}

int vm_restore(struct vm **restored, const char *snapshot_id, struct lineage lineage,
               struct error *err)
{
    AUTO_RECORD const struct manifest *manifest = NULL;
    AUTO_VM struct vm *vm =
        spare_take(snapshot_id) ?: vm_new(NULL, &(struct shape){0}, node.machine);

    if (stage(vm->id.text, snapshot_id, 0, lineage, err) < 0 ||
        store_load_manifest(snapshot_id, &manifest, err) < 0 ||
        check_machine(manifest->machine, err) < 0)
        return fail_context(err, "restore %s", snapshot_id);
    describe(vm, manifest->shape, manifest->machine);
    vm->snapshot_id = vm->latest_id = id_copy(snapshot_id);
    vm->restored = true;
    if (restore_in_turn(vm, err) < 0)
        return vm_explain(vm, err);
    *restored = TAKE(vm);
    return 0;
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

void vm_enter(struct vm *vm, struct vm_user *user)
{
    *user = (struct vm_user){.vm = vm, .fiber = fiber_self()};
    LIST_INSERT_HEAD(&vm->users, user, link);
    vm->user_count++;
}

void vm_leave(struct vm_user *user)
{
    if (!user->vm)
        return;
    LIST_REMOVE(user, link);
    user->vm->user_count--;
    condition_broadcast(&user->vm->user_left);
}

static int remove_files(void *directory, struct error *err)
{
    return tree_remove(directory, err);
}

void vm_destroy_stray(const char *id)
{
    AUTO_SHIELD bool shield = fiber_shield();
    AUTO_FREE char *directory = store_path(STORE_VMS, id, NULL);
    struct keeper_call call = {KEEPER_NODE_SOCKET, MESSAGE(keeper_destroy, id), TYPE(keeper_ended)};
    struct error err;

    /* A keeper that is out of reach has ended, and its VMMs with it. */
    if (keeper_ask(call, &err) < 0 && err.code != ENOLINK)
        log_warning("destroy %s: %s", id, err.message);
    if (worker_run(remove_files, directory, &err) < 0)
        log_warning("%s", err.message);
}

void vm_destroy(struct vm *vm)
{
    AUTO_SHIELD bool shield = fiber_shield();

    if (!vm)
        return;
    fiber_stop(vm->watcher);
    while (!LIST_EMPTY(&vm->users)) {
        struct vm_user *user;

        LIST_FOREACH (user, &vm->users, link)
            fiber_cancel(user->fiber);
        condition_wait(&vm->user_left, NO_DEADLINE);
    }
    stream_free(vm->agent);
    stream_free(vm->control);
    vm_destroy_stray(vm->id.text);
    record_free(vm->machine);
    record_free(vm->end);
    free(vm);
}

void release_vm(struct vm **vm)
{
    vm_destroy(TAKE(*vm));
}
