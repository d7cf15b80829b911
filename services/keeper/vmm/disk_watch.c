#include "services/keeper/vmm/disk_watch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/storage/store.h"
#include "lib/log.h"
#include "services/keeper/jail/jail.h"

#define OFFSET_BEYOND_ANY_DISK ((off_t)1 << 60)

void disk_watch_start(struct disk_watch *watch, const char *vm_id)
{
    AUTO_CLOSE int shared = -1;
    struct error err;

    watch->fd = -1;
    if (jail_open_vm_directory(vm_id, VM_SHARED, &shared, &err) == 0)
        watch->fd = openat(shared, FILE_DISK, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static int record_lost_write(const char *vm_id, struct error *err)
{
    AUTO_CLOSE int directory = -1;

    TRY(jail_open_vm_directory(vm_id, ".", &directory, err));
    if ((mknodat(directory, VM_LOST_WRITE, S_IFREG | 0644, 0) < 0 && errno != EEXIST) ||
        fsync(directory) < 0)
        return fail_errno(err, "record that %s has lost a write", vm_id);
    return 0;
}

bool disk_watch_check(struct disk_watch *watch, const char *vm_id)
{
    struct error err;

    /* Waiting for a range with no pages returns at once, but still reports the file's errors. */
    if (watch->fd >= 0 &&
        sync_file_range(watch->fd, OFFSET_BEYOND_ANY_DISK, 1, SYNC_FILE_RANGE_WAIT_BEFORE) < 0) {
        log_error("the host has failed to write to the disk of %s: %m", vm_id);
        watch->lost_write = true;
    }
    if (watch->lost_write && record_lost_write(vm_id, &err) < 0)
        log_error("%s", err.message);
    return watch->lost_write;
}

void disk_watch_stop(struct disk_watch *watch, const char *vm_id)
{
    disk_watch_check(watch, vm_id);
    release_fd(&watch->fd);
}
