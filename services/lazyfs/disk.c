#include "services/lazyfs/disk.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "services/lazyfs/source.h"

/* The store's block size. Writing part of a block turns all of it from a hole into data. */
#define BLOCK 4096
#define ZEROS_SIZE MIB(4)

static int disk = -1;
static off_t size;

int disk_open(struct error *err)
{
    disk = open(VM_SHARED "/" FILE_DISK, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (disk < 0 || (size = lseek(disk, 0, SEEK_END)) < 0)
        return fail_errno(err, "open the VM's disk");
    return 0;
}

off_t disk_size(void)
{
    return size;
}

static bool is_complete(void)
{
    static atomic_bool complete;

    /* The snapshot service holds the lock until the directory's removal is durable. */
    if (!complete && !file_exists(VM_INCOMPLETE) && errno == ENOENT && flock(disk, LOCK_EX) == 0) {
        flock(disk, LOCK_UN);
        complete = true;
    }
    return complete;
}

int disk_read(char *data, size_t length, off_t offset, struct error *err)
{
    if (is_complete())
        return file_read_at(disk, data, length, offset, err);
    for (off_t at = offset, end = offset + (off_t)length, next; at < end; at = next) {
        next = lseek(disk, at, SEEK_DATA);
        if (next < 0 && errno != ENXIO)
            return fail_errno(err, "find the disk's data");
        if (next == at) {
            /* Data never turns back into a hole, and asking where it ends could take long. */
            next = MIN(at / BLOCK * BLOCK + BLOCK, end);
            TRY(file_read_at(disk, data + (at - offset), next - at, at, err));
        } else {
            next = next < 0 ? end : MIN(next, end);
            TRY(source_read(SOURCE_DISK, data + (at - offset), next - at, at, err));
        }
    }
    return 0;
}

/* The lock keeps the snapshot service from filling a hole that is being written. */
static int write_blocks(const char *data, size_t length, off_t offset, struct error *err)
{
    if (flock(disk, LOCK_EX) < 0)
        return fail_errno(err, "lock the disk");

    int result = file_write_at(disk, data, length, offset, err);
    flock(disk, LOCK_UN);
    return result;
}

int disk_write(const char *data, size_t length, off_t offset, struct error *err)
{
    off_t end = offset + (off_t)length;
    off_t first = offset / BLOCK * BLOCK, last = MIN(roundup(end, BLOCK), size);

    if (is_complete())
        return file_write_at(disk, data, length, offset, err);
    if (first == offset && last == end)
        return write_blocks(data, length, offset, err);

    AUTO_FREE char *blocks = xmalloc(last - first);
    TRY(disk_read(blocks, offset - first, first, err));
    memcpy(blocks + (offset - first), data, length);
    TRY(disk_read(blocks + (end - first), last - end, end, err));
    return write_blocks(blocks, last - first, first, err);
}

/* Creates a file with no name, whose zeros are data rather than a hole. */
static int create_zeros(int *zeros, struct error *err)
{
    AUTO_CLOSE int file = open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    AUTO_FREE char *content = xcalloc(ZEROS_SIZE, 1);

    if (file < 0)
        return fail_errno(err, "create a file of zeros");
    TRY(file_write_at(file, content, ZEROS_SIZE, 0, err));
    *zeros = take_fd(&file);
    return 0;
}

static int clone_zeros(off_t length, off_t offset, struct error *err)
{
    static int zeros = -1;

    if (zeros < 0)
        TRY(create_zeros(&zeros, err));
    if (flock(disk, LOCK_EX) < 0)
        return fail_errno(err, "lock the disk");

    struct file_clone_range range = {zeros, 0, length, offset};
    int result = ioctl(disk, FICLONERANGE, &range) < 0 ? fail_errno(err, "zero the disk") : 0;
    flock(disk, LOCK_UN);
    return result;
}

/*
 * In an incomplete disk a hole would bring back the snapshot's blocks. The range gets clones of
 * some zeros instead, which take no space either.
 */
int disk_zero(off_t length, off_t offset, struct error *err)
{
    static const char zero_block[BLOCK];

    if (is_complete())
        return file_punch_hole(disk, offset, length, err);
    for (off_t end = offset + length, step; offset < end; offset += step) {
        if (offset % BLOCK != 0 || end - offset < BLOCK) {
            step = MIN(BLOCK - offset % BLOCK, end - offset);
            TRY(disk_write(zero_block, step, offset, err));
        } else {
            step = MIN((end - offset) / BLOCK * BLOCK, ZEROS_SIZE);
            TRY(clone_zeros(step, offset, err));
        }
    }
    return 0;
}

int disk_flush(struct error *err)
{
    return fdatasync(disk) < 0 ? fail_errno(err, "flush the disk") : 0;
}
