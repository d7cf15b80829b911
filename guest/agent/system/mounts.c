#include "guest/agent/system/mounts.h"

#include <sys/mount.h>

#include "lib/os/file.h"

#define RESTRICTED_FLAGS (MS_NOSUID | MS_NODEV | MS_NOEXEC)

/*
 * The ESSENTIAL file systems are mounted in the initramfs too. A kernel that the operator has
 * chosen may lack the OPTIONAL ones.
 */
enum importance { ESSENTIAL, REQUIRED, OPTIONAL };

static const struct {
    enum importance importance;
    const char *type, *target;
    unsigned long flags;
    const char *options;
} mounts[] = {
    {ESSENTIAL, "proc", "/proc", RESTRICTED_FLAGS},
    {ESSENTIAL, "sysfs", "/sys", RESTRICTED_FLAGS},
    {ESSENTIAL, "devtmpfs", "/dev", MS_NOSUID},
    {REQUIRED, "devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666"},
    {REQUIRED, "tmpfs", "/dev/shm", MS_NOSUID | MS_NODEV, "mode=1777"},
    {REQUIRED, "tmpfs", "/run", MS_NOSUID | MS_NODEV, "mode=755,size=10%"},
    {REQUIRED, "tmpfs", "/run/lock", RESTRICTED_FLAGS, "mode=1777,size=5m"},
    /* Without favordynmods, joining a cgroup waits milliseconds for RCU. */
    {REQUIRED, "cgroup2", "/sys/fs/cgroup", RESTRICTED_FLAGS, "favordynmods"},
    {OPTIONAL, "mqueue", "/dev/mqueue", RESTRICTED_FLAGS},
    {OPTIONAL, "hugetlbfs", "/dev/hugepages", MS_NOSUID | MS_NODEV},
    {OPTIONAL, "bpf", "/sys/fs/bpf", RESTRICTED_FLAGS, "mode=700"},
    {OPTIONAL, "securityfs", "/sys/kernel/security", RESTRICTED_FLAGS},
    {OPTIONAL, "debugfs", "/sys/kernel/debug", RESTRICTED_FLAGS},
    {OPTIONAL, "tracefs", "/sys/kernel/tracing", RESTRICTED_FLAGS},
};

static const struct {
    const char *target, *name;
} links[] = {
    {"/proc/self/fd", "/dev/fd"},       {"/proc/self/fd/0", "/dev/stdin"},
    {"/proc/self/fd/1", "/dev/stdout"}, {"/proc/self/fd/2", "/dev/stderr"},
    {"/proc/kcore", "/dev/core"},       {"/dev/shm", "/run/shm"},
};

static int add_mount(size_t index, struct error *err)
{
    const char *type = mounts[index].type, *target = mounts[index].target;

    TRY(directory_make(target, 0755, err));
    if (mount(type, target, type, mounts[index].flags, mounts[index].options) < 0)
        return fail_errno(err, "mount %s", target);
    return 0;
}

int mounts_add_essential(struct error *err)
{
    for (size_t i = 0; i < COUNT(mounts); i++)
        if (mounts[i].importance == ESSENTIAL)
            TRY(add_mount(i, err));
    return 0;
}

int mounts_add_all(struct error *err)
{
    /* Container engines expect shared mounts, as systemd makes them. */
    if (mount(NULL, "/", NULL, MS_SHARED, NULL) < 0)
        return fail_errno(err, "share the root");
    for (size_t i = 0; i < COUNT(mounts); i++)
        if (add_mount(i, err) < 0 && mounts[i].importance != OPTIONAL)
            return failed(err);
    for (size_t i = 0; i < COUNT(links); i++)
        if (symlink(links[i].target, links[i].name) < 0 && errno != EEXIST)
            return fail_errno(err, "link %s", links[i].name);
    return 0;
}
