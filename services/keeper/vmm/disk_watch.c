#include "services/keeper/vmm/disk_watch.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include "schemas/codec/frame.h"
#include "services/keeper/jail/jail.h"

#define BEYOND_ANY_DISK ((off_t)1 << 60)
#define VERDICT "was killed, since the host had failed to write to the guest's disk"

void disk_watch(struct vmm *vmm)
{
    struct error err;
    AUTO_CLOSE int shared = jail_open_vm_directory(vmm->id.text, VM_SHARED, &err);

    vmm->disk = openat(shared, FILE_DISK, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static int mark(const struct vmm *vmm, struct error *err)
{
    AUTO_CLOSE int directory = jail_open_vm_directory(vmm->id.text, ".", err);

    TRY(directory);
    if ((mknodat(directory, VM_LOST_WRITE, S_IFREG | 0644, 0) < 0 && errno != EEXIST) ||
        fsync(directory) < 0)
        return fail_errno(err, "note that %s has lost a write", vmm->id.text);
    return 0;
}

/* Waiting for a range that has no pages takes no time, and still reports the file's failures. */
static bool has_lost_a_write(struct vmm *vmm)
{
    struct error err;

    if (vmm->disk >= 0 &&
        sync_file_range(vmm->disk, BEYOND_ANY_DISK, 1, SYNC_FILE_RANGE_WAIT_BEFORE) < 0) {
        log_error("the host has failed to write to the disk of %s: %m", vmm->id.text);
        vmm->lost_write = true;
    }
    if (vmm->lost_write && mark(vmm, &err) < 0)
        log_error("%s", err.message);
    return vmm->lost_write;
}

void disk_unwatch(struct vmm *vmm)
{
    has_lost_a_write(vmm);
    release_fd(&vmm->disk);
}

static int64_t process_figure(const struct vmm *vmm, const char *file, const char *key)
{
    char path[64];

    return MAX(file_read_number(FORMAT(path, "/proc/%d/%s", vmm->pid, file), key), 0);
}

int handle_usage(struct call *call, struct error *err)
{
    const struct keeper_usage *request = call->request;
    struct stat disk = {0};
    struct vmm *vmm;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    /* The guest's memory says that its disk holds what it does not. Only a boot mends that. */
    if (has_lost_a_write(vmm)) {
        vmm->kill_reason = vmm->kill_reason ?: xstrdup(VERDICT);
        vmm_kill(vmm);
        return fail(err, EUCLEAN, "the host has failed to write to the guest's disk");
    }
    fstat(vmm->disk, &disk);
    frame_encode(&call->reply,
                 MESSAGE(vm_usage,
                         .memory_bytes = KIB(process_figure(vmm, "status", "RssAnon:") +
                                             process_figure(vmm, "status", "VmSwap:")),
                         .written_bytes = process_figure(vmm, "io", "write_bytes:"),
                         .disk_bytes = disk.st_blocks * S_BLKSIZE));
    return 0;
}
