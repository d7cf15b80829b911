#include "cli/supervisor/host.h"

#include <glob.h>
#include <pwd.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/net/socket.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"

char *host_find_program(const char *name)
{
    AUTO_FREE char *directories = xasprintf("%s:/usr/sbin:/sbin", getenv("PATH") ?: "/usr/bin");

    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", directory, name);

        if (access(path, X_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

char *host_find_postgres(const char *version)
{
    AUTO_FREE char *pattern =
        xasprintf("/usr/lib/postgresql/%s/bin/postgres", version ?: "[1-9][0-9]");
    AUTO(globfree) glob_t found = {0};

    return glob(pattern, 0, NULL, &found) == 0 ? xstrdup(found.gl_pathv[found.gl_pathc - 1]) : NULL;
}

static int require_program(const char *name, const char *package, struct error *err)
{
    AUTO_FREE char *path = host_find_program(name);

    if (path)
        return 0;
    return fail(err, ENOENT,
                "%s is missing; install the package %s, or run sudo scripts/quickstart", name,
                package);
}

static bool kernel_lists_btrfs(void)
{
    AUTO_BUFFER struct buffer list = {0};
    struct error err;

    return file_read("/proc/filesystems", KIB(64), &list, &err) == 0 &&
           strstr(list.data, "\tbtrfs\n");
}

static int check_btrfs(struct error *err)
{
    AUTO_FREE char *modprobe = host_find_program("modprobe");

    TRY(require_program("mkfs.btrfs", "btrfs-progs", err));
    if (kernel_lists_btrfs() ||
        (modprobe && program_run(TEXTS(modprobe, "--quiet", "--dry-run", "btrfs"), NULL, err) == 0))
        return 0;
    return fail(err, ENODEV,
                "this kernel has no btrfs; boot one that has it, such as the distribution's own");
}

static int check_loop(struct error *err)
{
    if (file_exists("/dev/loop-control"))
        return 0;
    return fail(err, ENODEV,
                "there are no loop devices; run sudo modprobe loop, or in a container pass it "
                "/dev/loop-control and /dev/loop*");
}

static int check_tun(struct error *err)
{
    if (file_exists("/dev/net/tun"))
        return 0;
    return fail(
        err, ENODEV,
        "/dev/net/tun is missing; run sudo modprobe tun, or in a container pass it that device");
}

static int check_cgroups(struct error *err)
{
    if (file_exists("/sys/fs/cgroup/cgroup.controllers") ||
        file_exists("/sys/fs/cgroup/memory/tasks"))
        return 0;
    return fail(err, ENODEV,
                "no cgroups are mounted; run sudo mount -t cgroup2 none /sys/fs/cgroup");
}

static int check_postgres(struct error *err)
{
    AUTO_FREE char *path = host_find_postgres(NULL);

    if (path && getpwnam("postgres"))
        return 0;
    return fail(
        err, ENOENT,
        "PostgreSQL is missing; install the package postgresql, or run sudo scripts/quickstart");
}

static int check_nats(struct error *err)
{
    return require_program("nats-server", "nats-server", err);
}

const struct prerequisite prerequisites[] = {
    {"btrfs", check_btrfs},
    {"loop devices", check_loop},
    {"tap devices", check_tun},
    {"cgroups", check_cgroups},
    {"PostgreSQL", check_postgres, true},
    {"NATS", check_nats, true},
    {0},
};

int host_require_root(const char *command, struct error *err)
{
    if (geteuid() == 0)
        return 0;
    return fail(err, EPERM, "managing VMs and mounts needs root; run sudo berth %s", command);
}

int host_require_port(struct error *err)
{
    const char *host = setting_text(SETTING_LISTEN);
    int port = (int)setting_integer(SETTING_PORT);
    struct address address;

    if (address_parse(&address, host, port, err) < 0)
        return fail_context(err, "--listen");

    AUTO_CLOSE int listener = -1;
    int result = socket_listen(&address, &listener, err);
    if (result == -EADDRINUSE)
        return fail(
            err, EADDRINUSE,
            "port %d is in use; stop the program that uses it, or choose another with --port",
            port);
    return result < 0 ? fail_context(err, "--listen %s", host) : 0;
}
