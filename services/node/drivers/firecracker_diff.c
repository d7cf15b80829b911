#include "services/node/drivers/firecracker_diff.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/os/file.h"
#include "lib/text.h"

/*
 * A file in the VM's directory that names the snapshot to which the diff applies. The VM's latest
 * snapshot differs from it only once a capture has been sealed and recorded, even if this service
 * was killed in between.
 */
#define FILE_DIFF_BASE "diff-base"
/* A guest frees memory in blocks of at least twice this size. */
#define SLICE_SIZE MIB(1)

struct overlay {
    const struct vm *vm;
    int memory;
};

static int prepare(void *argument, struct error *err)
{
    const struct vm *vm = argument;
    const char *latest = vm_latest_snapshot(vm);
    AUTO_FREE char *diff = vm_shared_path(vm, FILE_DIFF);
    AUTO_FREE char *base_path = store_path(STORE_VMS, vm->id.text, FILE_DIFF_BASE);
    AUTO_FREE char *base = file_read_line(base_path);

    if (text_equal(base, latest))
        return 0;
    if (base && truncate(diff, 0) < 0)
        return fail_errno(err, "%s", diff);
    return file_replace(base_path, (struct bytes){latest, strlen(latest)}, 0600, err);
}

int diff_prepare(struct vm *vm, int memory UNUSED, struct error *err)
{
    return worker_run(prepare, vm, err);
}

/* Memory that the guest has used and then freed is in the diff as zeros, and becomes a hole. */
static int apply_range(int diff, int memory, off_t start, off_t end, struct error *err)
{
    AUTO_FREE char *slice = xmalloc(SLICE_SIZE);

    for (off_t length; start < end; start += length) {
        length = MIN(end - start, SLICE_SIZE);
        TRY(file_read_at(diff, slice, length, start, err));
        TRY(slice[0] == 0 && memcmp(slice, slice + 1, length - 1) == 0
                ? file_punch_hole(memory, start, length, err)
                : file_copy_range(diff, memory, start, start + length, err));
    }
    return 0;
}

static int apply(void *argument, struct error *err)
{
    const struct overlay *overlay = argument;
    off_t size = MIB(overlay->vm->shape.memory_mib);
    AUTO_FREE char *path = vm_shared_path(overlay->vm, FILE_DIFF);
    AUTO_CLOSE int diff = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

    if (diff < 0)
        return fail_errno(err, "%s", path);
    for (off_t start, end = 0; end < size;) {
        if ((start = lseek(diff, end, SEEK_DATA)) < 0 || (end = lseek(diff, start, SEEK_HOLE)) < 0)
            return errno == ENXIO ? 0 : fail_errno(err, "%s", path);
        TRY(apply_range(diff, overlay->memory, start, MIN(end, size), err));
    }
    return 0;
}

int diff_apply(struct vm *vm, int memory, struct error *err)
{
    return worker_run(apply, &(struct overlay){vm, memory}, err);
}
