#include "services/node/start/modules.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/keyed_lock.h"
#include "lib/async/worker.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "services/node/start/stage.h"

#define MAX_MODULES_SIZE MIB(1024)
/* The VMM gets the group's permissions. */
#define READ_ONLY_MODE 0440

struct clone_job {
    const struct vm *vm;
    const char *source;
};

static int clone_into_vm(void *argument, struct error *err)
{
    const struct clone_job *job = argument;
    AUTO_FREE char *path = vm_shared_path(job->vm, FILE_MODULES);

    return file_clone(job->source, path, READ_ONLY_MODE, NULL, err);
}

/* Replaces the copy for any earlier boot image. Its VMs have their own clones. */
static int copy_into_store(const char *boot_image, const char *path, struct error *err)
{
    AUTO_FREE char *original =
        xasprintf("%s/boot/%s/" FILE_MODULES, setting_text(SETTING_CACHE), boot_image);
    AUTO_FREE char *directory = store_path(STORE_MODULES, NULL, NULL);
    AUTO_BUFFER struct buffer content = {0};

    TRY(file_read(original, MAX_MODULES_SIZE, &content, err));
    TRY(tree_remove(directory, err));
    TRY(directory_make(directory, 0700, err));
    return file_replace_durably(path, buffer_bytes(&content), 0600, err);
}

static int copy_and_clone(void *argument, struct error *err)
{
    const struct clone_job *job = argument;

    if (!file_exists(job->source))
        TRY(copy_into_store(job->vm->machine->boot_image, job->source, err));
    return clone_into_vm(argument, err);
}

int modules_add_from_boot_image(const struct vm *vm, struct error *err)
{
    static struct map locks;
    AUTO_KEYED_UNLOCK struct keyed_lock lock = keyed_lock_acquire(&locks, STORE_MODULES);
    AUTO_FREE char *source = store_path(STORE_MODULES, vm->machine->boot_image, NULL);

    if (worker_run(copy_and_clone, &(struct clone_job){vm, source}, err) < 0)
        return fail_context(err, "add the kernel's modules");
    return 0;
}

int modules_add_from_snapshot(const struct vm *vm, struct error *err)
{
    AUTO_FREE char *source = stage_file_path(vm, FILE_MODULES);

    return vm->machine->has_modules
               ? worker_run(clone_into_vm, &(struct clone_job){vm, source}, err)
               : 0;
}
