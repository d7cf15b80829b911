/*
 * A library that the keeper preloads into QEMU, for two things that only QEMU's own process can do.
 *
 * It lets QEMU give back the memory that a guest has freed. QEMU does that by punching holes in the
 * memory file, and refuses if the file is read-only, as a snapshot's is. So QEMU is told that the
 * file is shared and writable. This library opens it read-only, maps it privately, and replaces
 * each hole with anonymous memory. The jail keeps the file read-only whatever happens here.
 *
 * It also creates a userfaultfd, with which the node tracks the guest's writes.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/keeper_client.h"
#include "common/storage/store.h"

/* From Linux 6.7: a write to a protected page only removes the protection, and waits for nobody. */
#define FEATURE_WP_ASYNC (1 << 15)

/* These take the place of the C library's functions. A fortified QEMU calls the second as well. */
int wrap_open(const char *path, int flags, ...) __asm__("open64");
int wrap_fortified_open(const char *path, int flags) __asm__("__open64_2");
void *wrap_mmap(void *address, size_t length, int protection, int flags, int fd,
                off_t offset) __asm__("mmap64");
int wrap_fallocate(int fd, int mode, off_t offset, off_t length) __asm__("fallocate64");

static int memory_fd = -1;
static char *memory;

static int open_file(const char *path, int flags, mode_t mode)
{
    if (strcmp(basename(path), FILE_MEMORY) == 0)
        return memory_fd = openat(AT_FDCWD, path, O_RDONLY);
    return openat(AT_FDCWD, path, flags, mode);
}

int wrap_open(const char *path, int flags, ...)
{
    bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    va_list arguments;

    va_start(arguments, flags);
    mode_t mode = has_mode ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return open_file(path, flags, mode);
}

int wrap_fortified_open(const char *path, int flags)
{
    return open_file(path, flags, 0);
}

void *wrap_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    if (fd < 0 || fd != memory_fd)
        return mmap(address, length, protection, flags, fd, offset);
    return memory =
               mmap(address, length, protection, (flags & ~MAP_TYPE) | MAP_PRIVATE, fd, offset);
}

/* QEMU has already checked that the range is inside the guest's memory. */
int wrap_fallocate(int fd, int mode, off_t offset, off_t length)
{
    if (fd != memory_fd)
        return fallocate(fd, mode, offset, length);

    void *zeros = mmap(memory + offset, length, PROT_READ | PROT_WRITE,
                       MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return zeros == MAP_FAILED ? -1 : 0;
}

/* An older kernel has no tracker, and the node compares every page that was ever written. */
__attribute__((constructor)) static void create_write_tracker(void)
{
    int tracker = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);

    if (tracker < 0)
        return;
    if (ioctl(tracker, UFFDIO_API, &(struct uffdio_api){UFFD_API, FEATURE_WP_ASYNC}) == 0)
        dup2(tracker, JAIL_WRITE_TRACKER_FD);
    close(tracker);
}
