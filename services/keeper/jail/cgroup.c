#include "services/keeper/jail/cgroup.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
/*
 * What a VM gets on top of its guest's size, for the VMM, its translated code and the disk's dirty
 * pages.
 */
#define EXTRA_MEMORY_MIB 384
#define EXTRA_CPUS 1
#define MAX_TASKS "256"
/* The kernel's default period, in microseconds. */
#define CPU_PERIOD 100000
#define REMOVAL_TIMEOUT SECONDS(5)
/* In a container, its own processes are moved here. They may fork meanwhile, so that is retried. */
#define CONTAINER_PROCESSES CGROUP_ROOT "/init"
#define MAX_ENABLE_ATTEMPTS 20

enum controller { CPU, MEMORY, PIDS, CONTROLLER_COUNT };

static const struct {
    const char *name, *limit_v1, *limit_v2;
} controllers[] = {
    [CPU] = {"cpu", "cpu.cfs_quota_us", "cpu.max"},
    [MEMORY] = {"memory", "memory.limit_in_bytes", "memory.max"},
    [PIDS] = {"pids", "pids.max", "pids.max"},
};

static bool is_cgroup_v2(void)
{
    return file_exists(CGROUP_ROOT "/cgroup.controllers");
}

/*
 * Returns the path of a file in a VM's cgroup, or in the node's if `vm_id` is empty. The node's
 * cgroup is named after the state directory's inode, which is the same wherever that is mounted.
 */
static char *cgroup_path(enum controller controller, const char *vm_id, const char *file)
{
    static struct stat state;

    if (!state.st_ino)
        stat(setting_text(SETTING_STATE), &state);
    return xasprintf(CGROUP_ROOT "/%s/berth-%lx-%lx/%s/%s",
                     is_cgroup_v2() ? "" : controllers[controller].name, state.st_dev, state.st_ino,
                     vm_id, file);
}

static int write_control_file(enum controller controller, const char *vm_id, const char *file,
                              const char *value, struct error *err)
{
    AUTO_FREE char *path = cgroup_path(controller, vm_id, file);

    return file_write_control(path, value, err);
}

static int make_cgroup(enum controller controller, const char *vm_id, struct error *err)
{
    AUTO_FREE char *path = cgroup_path(controller, vm_id, "");

    if (mkdir(path, 0755) < 0 && errno != EEXIST)
        return fail_errno(err, "make the cgroup %s", path);
    return 0;
}

/* Moves the top cgroup's processes into a child cgroup, ignoring any that have exited. */
static int empty_top_cgroup(struct error *err)
{
    AUTO_BUFFER struct buffer processes = {0};

    TRY(directory_make(CONTAINER_PROCESSES, 0755, err));
    TRY(file_read(CGROUP_ROOT "/cgroup.procs", MIB(32), &processes, err));
    for (char *rest = processes.data, *pid; (pid = strsep(&rest, "\n")) && *pid;)
        if (file_write_control(CONTAINER_PROCESSES "/cgroup.procs", pid, err) < 0 &&
            err->code != ESRCH)
            return failed(err);
    return 0;
}

/*
 * On cgroup v2, only the host's root may both hold processes and give controllers to its children,
 * and what a container sees as the root is an ordinary cgroup. All controllers go in one write,
 * because cpu alone would be accepted there, and would make the children unusable.
 */
static int enable_controllers(struct error *err)
{
    AUTO_BUFFER struct buffer all = {0};

    for (enum controller controller = 0; controller < CONTROLLER_COUNT; controller++)
        buffer_printf(&all, "+%s ", controllers[controller].name);
    for (int attempt = 1;
         file_write_control(CGROUP_ROOT "/cgroup.subtree_control", all.data, err) < 0; attempt++) {
        if (err->code != EBUSY || attempt == MAX_ENABLE_ATTEMPTS)
            return fail_context(err, "enable the cpu, memory and pids controllers");
        TRY(empty_top_cgroup(err));
    }
    return write_control_file(CPU, "", "cgroup.subtree_control", all.data, err);
}

int cgroups_set_up(struct error *err)
{
    for (enum controller controller = 0; controller < CONTROLLER_COUNT; controller++)
        TRY(make_cgroup(controller, "", err));
    return is_cgroup_v2() ? enable_controllers(err) : 0;
}

int64_t cgroups_memory_limit_mib(void)
{
    int64_t bytes = is_cgroup_v2() ? file_read_number(CGROUP_ROOT "/memory.max", "")
                                   : file_read_number(CGROUP_ROOT "/memory/memory.stat",
                                                      "hierarchical_memory_limit ");

    return bytes > 0 ? bytes / MIB(1) : 0;
}

int cgroup_set_limits(const char *vm_id, int64_t vcpu, int64_t memory_mib, struct error *err)
{
    const char *limits[] = {
        [CPU] = DECIMAL((vcpu + EXTRA_CPUS) * CPU_PERIOD),
        [MEMORY] = DECIMAL(MIB(memory_mib + EXTRA_MEMORY_MIB)),
        [PIDS] = MAX_TASKS,
    };
    bool is_v2 = is_cgroup_v2();

    for (enum controller controller = 0; controller < CONTROLLER_COUNT; controller++) {
        const char *limit =
            is_v2 ? controllers[controller].limit_v2 : controllers[controller].limit_v1;

        TRY(make_cgroup(controller, vm_id, err));
        TRY(write_control_file(controller, vm_id, limit, limits[controller], err));
    }
    return 0;
}

int cgroup_enter(const char *vm_id, struct error *err)
{
    if (is_cgroup_v2())
        return write_control_file(CPU, vm_id, "cgroup.procs", "0", err);
    /* The caller has one thread. Moving just that thread avoids a wait for RCU. */
    for (enum controller controller = 0; controller < CONTROLLER_COUNT; controller++)
        TRY(write_control_file(controller, vm_id, "tasks", "0", err));
    return 0;
}

bool cgroup_ran_out_of_memory(const char *vm_id)
{
    AUTO_FREE char *path =
        cgroup_path(MEMORY, vm_id, is_cgroup_v2() ? "memory.events" : "memory.oom_control");

    return file_read_number(path, "oom_kill ") > 0;
}

void cgroup_remove(const char *vm_id)
{
    int64_t deadline = deadline_in(REMOVAL_TIMEOUT);

    for (enum controller controller = 0; controller < CONTROLLER_COUNT; controller++) {
        AUTO_FREE char *path = cgroup_path(controller, vm_id, "");
        int result;

        /* A killed process leaves its cgroup a moment later. */
        while ((result = rmdir(path)) < 0 && errno == EBUSY && now_ms() < deadline)
            fiber_sleep(5);
        if (result < 0 && errno != ENOENT)
            log_warning("cannot remove %s: %m", path);
    }
}

void cgroups_signal_all(int signal)
{
    AUTO_FREE char *path = cgroup_path(PIDS, "", "");
    AUTO_CLOSEDIR DIR *node = opendir(path);

    for (struct dirent *entry; node && (entry = readdir(node));) {
        AUTO_FREE char *processes = cgroup_path(PIDS, entry->d_name, "cgroup.procs");
        int64_t pid = entry->d_name[0] == '.' ? 0 : file_read_number(processes, "");

        if (pid > 0)
            kill((pid_t)pid, signal);
    }
}

void cgroups_remove_all(void)
{
    for (enum controller controller = 0; controller < CONTROLLER_COUNT; controller++) {
        AUTO_FREE char *path = cgroup_path(controller, "", "");
        AUTO_CLOSEDIR DIR *node = opendir(path);

        for (struct dirent *entry; node && (entry = readdir(node));)
            if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
                cgroup_remove(entry->d_name);
    }
    cgroup_remove("");
}
