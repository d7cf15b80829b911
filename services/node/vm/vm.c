#include "services/node/vm/vm.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include "services/node/host/node.h"

void vm_configure(struct vm *vm, const struct shape *shape, const struct machine *machine,
                  const struct driver *driver)
{
    record_free(vm->machine);
    vm->shape = *shape;
    vm->machine = record_copy(MESSAGE_OF(machine, machine));
    vm->driver = driver;
}

struct vm *vm_new(const char *id, const struct shape *shape, const struct machine *machine,
                  const struct driver *driver)
{
    struct vm *vm = NEW(struct vm);

    vm->id = id ? id_copy(id) : id_new("vm-");
    vm_configure(vm, shape, machine, driver);
    return vm;
}

bool vm_uses_kvm(const struct vm *vm)
{
    return text_equal(vm->machine->accelerator, ACCELERATOR_KVM);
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

    if (fd < 0 || fchmod(fd, 0660) < 0 || ftruncate(fd, size) < 0)
        return fail_errno(err, "%s", path);
    return 0;
}

const char *vm_latest_snapshot(const struct vm *vm)
{
    return *vm->latest_id.text ? vm->latest_id.text : vm->snapshot_id.text;
}

bool vm_is_incomplete(const struct vm *vm)
{
    AUTO_FREE char *path = store_path(STORE_VMS, vm->id.text, VM_INCOMPLETE);

    return file_exists(path) || errno != ENOENT;
}

const char *vm_storage_wait(struct vm *vm)
{
    AUTO_FREE char *path = store_path(STORE_VMS, vm->id.text, VM_WAITING);
    AUTO_FREE char *of_guest = vm->end ? NULL : file_read_line(path);
    const char *reason =
        vm->end && vm->download_failure.code ? vm->download_failure.message : of_guest;

    free(vm->storage_wait);
    vm->storage_wait = reason ? xasprintf("it waits for part of its snapshot: %s", reason) : NULL;
    return vm->storage_wait;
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

    /* An unreachable keeper has exited, and its VMMs have died with it. */
    if (destroy_vmm(id, &err) < 0 && err.code != ENOLINK)
        log_warning("destroy %s: %s", id, err.message);
    if (store_remove(STORE_VMS, id, &err) < 0)
        log_warning("%s", err.message);
}

void vm_disconnect(struct vm *vm)
{
    AUTO_SHIELD bool shield = fiber_shield();

    fiber_stop(TAKE(vm->watcher));
    fiber_stop(TAKE(vm->downloader));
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
    free(vm->storage_wait);
    free(vm);
}

void release_vm(struct vm **vm)
{
    vm_destroy(TAKE(*vm));
}
