#include "services/keeper/jail/jail.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/keeper_client.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/keeper/jail/cgroup.h"
#include "services/keeper/jail/network.h"

/* A VMM's user and group are this plus its process id, which no other process on the host has. */
#define FIRST_VMM_UID 0x70000000
#define MAX_FILES 1024
#define JAILER_ROOT_OPTIONS "size=32m,nr_inodes=64,mode=700"
#define PRELOAD_LIBRARY "qemu-preload.so"
/* This is the only directory in QEMU's jail that is not part of its build. */
#define JAIL_PRELOAD "/dev/" PRELOAD_LIBRARY

/* What the steps of making one jail share. */
struct jail {
    const struct keeper_launch *request;
    const char *build; /* its directory */
    uid_t uid;
    int tap, lazy_mount;
};

static uid_t own_uid(void)
{
    char pid[16] = "";

    /*
     * getpid would return the id within the VMMs' PID namespace, which is not unique on the host.
     */
    if (readlink("/proc/self", pid, sizeof(pid) - 1) < 0)
        abort();
    return FIRST_VMM_UID + strtoul(pid, NULL, 10);
}

/* The unprivileged node service owns the store, so root must not follow any link in it. */
static int open_beneath(const char *top, const char *relative, int *fd, struct error *err)
{
    struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    AUTO_CLOSE int parent = open(top, O_PATH | O_CLOEXEC);

    *fd = (int)syscall(SYS_openat2, parent, relative, &how, sizeof(how));
    return *fd < 0 ? fail_errno(err, "%s/%s", top, relative) : 0;
}

int jail_open_vm_directory(const char *vm_id, const char *name, int *fd, struct error *err)
{
    char path[256];

    return open_beneath(setting_text(SETTING_STATE),
                        FORMAT(path, "store/" STORE_VMS "/%s/%s", vm_id, name), fd, err);
}

static int open_snapshot(const char *snapshot_id, int *fd, struct error *err)
{
    char path[256];

    return open_beneath(setting_text(SETTING_STATE),
                        FORMAT(path, "store/" STORE_SNAPSHOTS "/%s", snapshot_id), fd, err);
}

static int open_boot_image(const char *name, int *fd, struct error *err)
{
    char path[256];

    return open_beneath(setting_text(SETTING_CACHE), FORMAT(path, "boot/%s", name), fd, err);
}

/* Creates a bind mount of `directory` that is not attached anywhere yet. */
static int make_detached_mount(int directory, uint64_t attributes, int *mount_fd, struct error *err)
{
    AUTO_CLOSE int tree =
        open_tree(directory, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    struct mount_attr change = {.attr_set = attributes, .propagation = MS_PRIVATE};

    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof(change)) < 0)
        return fail_errno(err, "make a mount");
    *mount_fd = take_fd(&tree);
    return 0;
}

static int attach_mount(int tree, const char *target, struct error *err)
{
    if (move_mount(tree, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return fail_errno(err, "mount %s", target);
    return 0;
}

static int bind_mount(int source, const char *target, uint64_t attributes, struct error *err)
{
    AUTO_CLOSE int tree = -1;

    TRY(make_detached_mount(source, attributes, &tree, err));
    return attach_mount(tree, target, err);
}

/* Attaches the file `source` in place of the file `target`. */
static int bind_file(const char *source, const char *target, uint64_t attributes, struct error *err)
{
    AUTO_CLOSE int file = open(source, O_PATH | O_CLOEXEC);

    return file < 0 ? fail_errno(err, "%s", source) : bind_mount(file, target, attributes, err);
}

/* The VMM may use the files and add its own, but the sticky bit keeps it from replacing any. */
static int share_with_group(int directory, gid_t group, struct error *err)
{
    AUTO_CLOSEDIR DIR *listing = fdopendir(fcntl(directory, F_DUPFD_CLOEXEC, 0));

    if (!listing || fchown(directory, -1, group) < 0 || fchmod(directory, 01770) < 0)
        return fail_errno(err, "share the VM's directory");
    for (struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_type == DT_REG &&
            fchownat(directory, entry->d_name, -1, group, AT_SYMLINK_NOFOLLOW) < 0)
            return fail_errno(err, "share %s", entry->d_name);
    return 0;
}

/* Mounts the VM's files under the working directory, which will become the VMM's root. */
static int mount_files(const struct jail *jail, struct error *err)
{
    const struct keeper_launch *request = jail->request;
    AUTO_CLOSE int shared = -1;
    AUTO_CLOSE int snapshot = -1;
    AUTO_CLOSE int boot_image = -1;

    TRY(jail_open_vm_directory(request->vm_id, VM_SHARED, &shared, err));
    TRY(bind_mount(shared, "." JAIL_VM, JAIL_DATA_MOUNT_FLAGS, err));
    TRY(share_with_group(shared, jail->uid, err));
    if (jail->lazy_mount >= 0) {
        TRY(attach_mount(jail->lazy_mount, "." JAIL_SNAPSHOT, err));
        TRY(bind_file("." JAIL_SNAPSHOT "/" FILE_DISK, "." JAIL_VM "/" FILE_DISK,
                      JAIL_DATA_MOUNT_FLAGS, err));
    }
    if (request->snapshot_id) {
        TRY(open_snapshot(request->snapshot_id, &snapshot, err));
        TRY(bind_mount(snapshot, "." JAIL_SNAPSHOT, JAIL_DATA_MOUNT_FLAGS | MOUNT_ATTR_RDONLY,
                       err));
    }
    if (request->boot_image) {
        TRY(open_boot_image(request->boot_image, &boot_image, err));
        TRY(bind_mount(boot_image, "." JAIL_BOOT, JAIL_DATA_MOUNT_FLAGS | MOUNT_ATTR_RDONLY, err));
    }
    return 0;
}

static int make_devices(bool kvm, struct error *err)
{
    if (mount("tmpfs", "dev", "tmpfs", MS_NOSUID | MS_NOEXEC, "size=4k,mode=755") < 0)
        return fail_errno(err, "mount dev");
    for (const char *const *name = TEXTS("/dev/null", "/dev/urandom", kvm ? "/dev/kvm" : NULL);
         *name; name++) {
        struct stat device;

        if (stat(*name, &device) < 0 || mknod(*name + 1, S_IFCHR | 0666, device.st_rdev) < 0)
            return fail_errno(err, "%s", *name);
    }
    return 0;
}

static int add_preload_library(struct error *err)
{
    AUTO_FREE char *library = program_data(PRELOAD_LIBRARY);

    if (mknod("." JAIL_PRELOAD, S_IFREG, 0) < 0)
        return fail_errno(err, "%s", JAIL_PRELOAD);
    return bind_file(library, "." JAIL_PRELOAD, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID, err);
}

static int enter_root(const struct jail *jail, struct error *err)
{
    const char *root = jail->build;
    AUTO_CLOSE int directory = -1;

    TRY(open_beneath(root, ".", &directory, err));
    TRY(bind_mount(directory, root, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, err));
    if (chdir(root) < 0)
        return fail_errno(err, "%s", root);
    TRY(mount_files(jail, err));
    TRY(make_devices(jail->request->kvm, err));
    TRY(add_preload_library(err));
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return fail_errno(err, "enter the jail");
    return 0;
}

/* Executes the command line `program`, followed by the request's arguments. */
static int exec_program(const char *const *program, const char *const *environment,
                        const struct keeper_launch *request, struct error *err)
{
    AUTO_OWNING_LIST struct list argv = {0};

    list_add_copies(&argv, program);
    list_add_copies(&argv, request->arguments);
    execve(argv.items[0], (char **)argv.items, (char **)environment);
    return fail_errno(err, "run %s", request->build);
}

/* QEMU's root is the directory of its build, and it receives the tap as JAIL_TAP_FD. */
static int exec_qemu(const struct jail *jail, struct error *err)
{
    TRY(enter_root(jail, err));
    if (dup2(jail->tap, JAIL_TAP_FD) < 0 ||
        close_range(JAIL_TAP_FD + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_FILES, MAX_FILES}) < 0)
        return fail_errno(err, "limit the VMM");
    TRY(program_drop_privileges(jail->uid, jail->uid, err));
    /* Before QEMU 10 the emulator may be a module, which guest/recipes/vmm puts beside it. */
    return exec_program(TEXTS("/bin/qemu"),
                        TEXTS("QEMU_MODULE_DIR=/bin", "LD_PRELOAD=" JAIL_PRELOAD), jail->request,
                        err);
}

/*
 * The jailer copies Firecracker into the root that is prepared here, creates its devices, enters it
 * and drops privileges. It does not fork, and does not interpret the arguments after "--". The root
 * is a tmpfs that exists only in this mount namespace, so it disappears with the VMM.
 */
static int exec_jailer(const struct jail *jail, struct error *err)
{
    const struct keeper_launch *request = jail->request;
    const char *build = jail->build;
    AUTO_FREE char *jailer = xasprintf("%s/bin/jailer", build);
    AUTO_FREE char *firecracker = xasprintf("%s/bin/firecracker", build);
    AUTO_FREE char *base = xasprintf("%s/jails", build);
    AUTO_FREE char *root = xasprintf("%s/firecracker/%s/root", base, request->vm_id);
    char limit[32];

    TRY(network_persist_tap(jail->tap, jail->uid, err));
    if (mount("tmpfs", base, "tmpfs", MS_NOSUID, JAILER_ROOT_OPTIONS) < 0)
        return fail_errno(err, "mount %s", base);
    TRY(directory_make(root, 0700, err));
    if (chdir(root) < 0 || mkdir("." JAIL_VM, 0) < 0 || mkdir("." JAIL_SNAPSHOT, 0) < 0 ||
        mkdir("." JAIL_BOOT, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(err, "prepare the jail");
    TRY(mount_files(jail, err));
    return exec_program(TEXTS(jailer, "--id", request->vm_id, "--exec-file", firecracker, "--uid",
                              DECIMAL(jail->uid), "--gid", DECIMAL(jail->uid), "--chroot-base-dir",
                              base, "--resource-limit", FORMAT(limit, "no-file=%d", MAX_FILES),
                              "--"),
                        TEXTS(NULL), request, err);
}

int jail_exec(const struct keeper_launch *request, int lazy_mount, struct error *err)
{
    AUTO_FREE char *build =
        xasprintf("%s/" VMMS_DIRECTORY "/%s", setting_text(SETTING_STATE), request->build);
    struct jail jail = {request, build, own_uid(), .lazy_mount = lazy_mount};

    if (!file_exists(build))
        return fail(err, ENOENT, "this node does not have the VMM build %s", request->build);
    /*
     * The node service must be able to use the files that the VMM creates. No other user can reach
     * their directory.
     */
    umask(0);
    TRY(cgroup_set_limits(request->vm_id, request->vcpu, request->memory_mib, err));
    TRY(cgroup_enter(request->vm_id, err));
    TRY(network_create(&jail.tap, err));
    if (unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(err, "make a mount namespace");
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0)
        return fail_errno(err, "limit the VMM");
    if (text_after(request->build, "firecracker-"))
        return exec_jailer(&jail, err);
    return exec_qemu(&jail, err);
}

int jail_attach_snapshot(pid_t vmm, const struct keeper_furnish *request, struct error *err)
{
    AUTO_CLOSE int shared = -1;
    AUTO_CLOSE int snapshot = -1;
    AUTO_CLOSE int tree = -1;
    char path[64];

    TRY(jail_open_vm_directory(request->vm_id, VM_SHARED, &shared, err));
    TRY(open_snapshot(request->snapshot_id, &snapshot, err));
    TRY(make_detached_mount(snapshot, JAIL_DATA_MOUNT_FLAGS | MOUNT_ATTR_RDONLY, &tree, err));
    TRY(share_with_group(shared, FIRST_VMM_UID + vmm, err));
    TRY(cgroup_set_limits(request->vm_id, request->vcpu, request->memory_mib, err));

    AUTO_CLOSE int namespace = open(FORMAT(path, "/proc/%d/ns/mnt", vmm), O_RDONLY | O_CLOEXEC);
    if (namespace < 0 || setns(namespace, CLONE_NEWNS) < 0)
        return fail_errno(err, "enter the jail");
    return attach_mount(tree, JAIL_SNAPSHOT, err);
}
