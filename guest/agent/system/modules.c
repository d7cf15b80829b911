#include "guest/agent/system/modules.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define MODULES_DISK "/dev/vdb"
#define LIBRARY "/lib/modules"

/* The recipe names the modules so that each sorts after its dependencies. */
int modules_load_drivers(struct error *err)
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

/* Returns the directory of the running kernel's modules under `root`. The caller frees it. */
static char *directory_under(const char *root)
{
    struct utsname system;

    uname(&system);
    return xasprintf("%s" LIBRARY "/%s", root, system.release);
}

/* A line of modules.devname is such as "tun net/tun c10:200". Other lines are comments. */
static int make_device(char *line, struct error *err)
{
    const char *module = strsep(&line, " "), *name = strsep(&line, " ");
    const char *type_and_major = strsep(&line, ":");
    int64_t major, minor;
    char path[128];

    if (*module == '#' || !line || !text_to_integer(type_and_major + 1, 0, INT32_MAX, &major) ||
        !text_to_integer(line, 0, INT32_MAX, &minor))
        return 0;
    TRY(directory_make(dirname(FORMAT(path, "/dev/%s", name)), 0755, err));
    FORMAT(path, "/dev/%s", name);
    if (mknod(path, (*type_and_major == 'b' ? S_IFBLK : S_IFCHR) | 0600, makedev(major, minor)) <
            0 &&
        errno != EEXIST)
        return fail_errno(err, "make %s", path);
    return 0;
}

/* Some modules, such as fuse and loop, are loaded when a program opens their device. */
static int make_devices(struct error *err)
{
    AUTO_FREE char *directory = directory_under(MODULES_DIRECTORY);
    AUTO_FREE char *path = xasprintf("%s/modules.devname", directory);
    AUTO_BUFFER struct buffer table = {0};

    TRY(file_read(path, KIB(64), &table, err));
    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));)
        TRY(make_device(line, err));
    /* As udev does, open these to all users. Their drivers may also be built into the kernel. */
    for (const char *const *device = TEXTS("/dev/fuse", "/dev/net/tun"); *device; device++)
        if (chmod(*device, 0666) < 0 && errno != ENOENT)
            return fail_errno(err, "%s", *device);
    return 0;
}

int modules_mount(struct error *err)
{
    TRY(directory_make(MODULES_DIRECTORY, 0755, err));
    if (mount(MODULES_DISK, MODULES_DIRECTORY, "squashfs", MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) <
        0)
        return fail_errno(err, "mount the kernel's modules");
    TRY(file_write_control("/proc/sys/kernel/modprobe", MODULES_DIRECTORY "/modprobe", err));
    return make_devices(err);
}

/* Removes the links that earlier kernels have left on this disk. */
static int remove_old_links(struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};

    TRY(directory_list(LIBRARY, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *link = xasprintf(LIBRARY "/%s", (char *)names.items[i]);
        char target[PATH_MAX] = "";

        if (readlink(link, target, sizeof(target) - 1) > 0 &&
            text_after(target, MODULES_DIRECTORY "/") && !file_exists(target))
            unlink(link);
    }
    return 0;
}

int modules_link(struct error *err)
{
    AUTO_FREE char *target = directory_under(MODULES_DIRECTORY);
    AUTO_FREE char *link = directory_under("");

    /* A build that starts from an empty disk may be about to make /lib a symbolic link. */
    if (!file_exists("/lib"))
        return 0;
    TRY(directory_make(LIBRARY, 0755, err));
    TRY(remove_old_links(err));
    if (symlink(target, link) < 0 && errno != EEXIST)
        return fail_errno(err, "%s", link);
    return 0;
}
