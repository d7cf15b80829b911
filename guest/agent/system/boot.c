#include "guest/agent/system/boot.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statfs.h>

#include "guest/agent/system/modules.h"
#include "guest/agent/system/mounts.h"
#include "guest/agent/system/network.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/text.h"
#include "schemas/guest.h"

#define DISK "/dev/vda"
#define NEW_ROOT "/root"
#define EXT4_IOC_RESIZE_FS _IOW('f', 16, uint64_t)

int boot_devices(struct error *err)
{
    TRY(mounts_add_essential(err));
    TRY(modules_load_drivers(err));
    return network_set_up(err);
}

static int grow_to_disk(struct error *err)
{
    AUTO_CLOSE int disk = open(DISK, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int root = open(NEW_ROOT, O_RDONLY | O_CLOEXEC);
    struct statfs filesystem;
    uint64_t bytes;

    if (ioctl(disk, BLKGETSIZE64, &bytes) < 0 || fstatfs(root, &filesystem) < 0 ||
        ioctl(root, EXT4_IOC_RESIZE_FS, &(uint64_t){bytes / filesystem.f_bsize}) < 0)
        return fail_errno(err, "grow the file system");
    /*
     * A resize leaves zeroing the new inode tables to a kernel thread, which would write them into
     * every clone. A sparse disk reads as zeros already.
     */
    if (mount(NULL, NEW_ROOT, NULL, MS_REMOUNT | MS_NOATIME, "noinit_itable") < 0)
        return fail_errno(err, "remount " DISK);
    return 0;
}

static int switch_to_disk(struct error *err)
{
    TRY(directory_make(NEW_ROOT, 0755, err));
    /* With `discard` the host gets back the blocks of deleted files, if the VMM supports it. */
    if (mount(DISK, NEW_ROOT, "ext4", MS_NOATIME, "discard") < 0)
        return fail_errno(err, "mount " DISK);
    /* The kernel refuses to resize a file system that has errors, but it must still boot. */
    if (grow_to_disk(err) < 0 && err->code != EPERM)
        return failed(err);

    umount2("/sys", MNT_DETACH);
    if (chdir(NEW_ROOT) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 ||
        chdir("/") < 0)
        return fail_errno(err, "switch to the disk");
    return 0;
}

/* /run is in memory, and starts with what the template has in the directory that it hides. */
static int fill_run(int hidden, struct error *err)
{
    char source[32];

    FORMAT(source, "/proc/1/fd/%d/.", hidden);
    return hidden < 0 ? 0 : program_run(TEXTS(BUSYBOX, "cp", "-a", source, "/run"), NULL, err);
}

static int configure_resolver(struct error *err)
{
    static const char resolver[] = "nameserver " HOST_ADDRESS "\n";

    TRY(directory_make("/etc", 0755, err));
    return file_replace("/etc/resolv.conf", (struct bytes){resolver, strlen(resolver)}, 0644, err);
}

static void warn_on_failure(int result, const struct error *err)
{
    if (result < 0)
        log_warning("%s", err->message);
}

int boot_disk(struct error *err)
{
    TRY(switch_to_disk(err));

    AUTO_CLOSE int hidden_run = open("/run", O_PATH | O_DIRECTORY | O_CLOEXEC);
    TRY(mounts_add_all(err));

    /* A disk that is full or damaged must still boot, so that its owner can repair it. */
    warn_on_failure(modules_mount(err), err);
    warn_on_failure(modules_link(err), err);
    warn_on_failure(fill_run(hidden_run, err), err);
    warn_on_failure(configure_resolver(err), err);
    return 0;
}
