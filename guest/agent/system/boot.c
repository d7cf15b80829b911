#include "guest/agent/system/boot.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "guest/agent/system/network.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "schemas/guest.h"

#define DISK "/dev/vda"
#define NEW_ROOT "/root"
#define EXT4_IOC_RESIZE_FS _IOW('f', 16, uint64_t)
#define RESTRICTED_FLAGS (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static const struct {
    const char *type, *target;
    unsigned long flags;
    const char *options;
} mounts[] = {
    {"proc", "/proc", RESTRICTED_FLAGS},
    {"sysfs", "/sys", RESTRICTED_FLAGS},
    {"devtmpfs", "/dev", MS_NOSUID},
    {"devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666"},
    {"tmpfs", "/dev/shm", MS_NOSUID | MS_NODEV, "mode=1777"},
    {"tmpfs", "/run", MS_NOSUID | MS_NODEV, "mode=755,size=10%"},
    /* Without favordynmods, joining a cgroup waits milliseconds for RCU. */
    {"cgroup2", "/sys/fs/cgroup", RESTRICTED_FLAGS, "favordynmods"},
};

static const struct {
    const char *target, *name;
} links[] = {
    {"/proc/self/fd", "/dev/fd"},
    {"/proc/self/fd/0", "/dev/stdin"},
    {"/proc/self/fd/1", "/dev/stdout"},
    {"/proc/self/fd/2", "/dev/stderr"},
};

static int mount_kernel_filesystems(struct error *err)
{
    for (size_t i = 0; i < COUNT(mounts); i++) {
        TRY(directory_make(mounts[i].target, 0755, err));
        if (mount(mounts[i].type, mounts[i].target, mounts[i].type, mounts[i].flags,
                  mounts[i].options) < 0)
            return fail_errno(err, "mount %s", mounts[i].target);
    }
    for (size_t i = 0; i < COUNT(links); i++)
        if (symlink(links[i].target, links[i].name) < 0 && errno != EEXIST)
            return fail_errno(err, "link %s", links[i].name);
    return 0;
}

/* The recipe names the modules so that each sorts after its dependencies. */
static int load_modules(struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};

    TRY(directory_list("/modules", &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xasprintf("/modules/%s", (char *)names.items[i]);
        AUTO_CLOSE int module = open(path, O_RDONLY | O_CLOEXEC);

        if (syscall(SYS_finit_module, module, "", 0) < 0 && errno != ENODEV)
            return fail_errno(err, "load %s", path);
    }
    return tree_remove("/modules", err);
}

int boot_devices(struct error *err)
{
    TRY(mount_kernel_filesystems(err));
    TRY(load_modules(err));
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

int boot_disk(struct error *err)
{
    static const char resolver[] = "nameserver " HOST_ADDRESS "\n";

    TRY(directory_make(NEW_ROOT, 0755, err));
    if (mount(DISK, NEW_ROOT, "ext4", MS_NOATIME, NULL) < 0)
        return fail_errno(err, "mount " DISK);
    /* The kernel refuses to resize a file system that has errors, but it must still boot. */
    if (grow_to_disk(err) < 0 && err->code != EPERM)
        return failed(err);

    umount2("/sys", MNT_DETACH);
    if (chdir(NEW_ROOT) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 ||
        chdir("/") < 0)
        return fail_errno(err, "switch to the disk");
    TRY(mount_kernel_filesystems(err));

    /* A full disk must still boot, so that its owner can free space. */
    if (directory_make("/etc", 0755, err) < 0 ||
        file_replace("/etc/resolv.conf", (struct bytes){resolver, strlen(resolver)}, 0644, err) < 0)
        log_warning("%s", err->message);
    return 0;
}
