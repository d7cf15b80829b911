#include "guest/agent/process/cgroup.h"

#include <fcntl.h>
#include <limits.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define COMMANDS "commands"
#define RESERVED_MEMORY MIB(16)
#define RESERVED_TASKS 200

struct cgroup {
    size_t number;
    int procs_fd;
    int64_t oom_kills;
    bool in_use, known_empty;
};

static struct list cgroups;
/* The name of the top-level cgroup that holds the commands, and the path of their parent. */
static const char *top_name;
static char commands[64];
/* The cgroup.freeze files of the other top-level cgroups that the agent has frozen. */
static struct list frozen_others;
/*
 * This file stays open, because a checkpoint waits for it and the guest may unmount or hide its
 * path.
 */
static int freezer = -1;

static const char *path_in(const char *directory, const char *file)
{
    static char path[PATH_MAX];

    return FORMAT(path, "%s/%s", directory, file);
}

static const char *path_of(const struct cgroup *cgroup, const char *file)
{
    char directory[96];

    return path_in(FORMAT(directory, "%s/%zu", commands, cgroup->number), file);
}

int cgroups_set_up(const char *unit, struct error *err)
{
    int64_t memory = KIB(file_read_number("/proc/meminfo", "MemAvailable:")) - RESERVED_MEMORY;
    int64_t tasks = file_read_number("/proc/sys/kernel/threads-max", "") - RESERVED_TASKS;
    char parent[48];

    top_name = unit ?: COMMANDS;
    FORMAT(commands, "%s/" COMMANDS, FORMAT(parent, CGROUP_ROOT "/%s", unit ?: "."));
    /* Below the root, a cgroup that has processes cannot give controllers to its children. */
    if (unit) {
        TRY(directory_make(path_in(parent, "agent"), 0755, err));
        TRY(file_write_control(path_in(parent, "agent/cgroup.procs"), "0", err));
    }
    TRY(file_write_control(path_in(parent, "cgroup.subtree_control"), "+memory +pids", err));
    TRY(directory_make(commands, 0755, err));
    TRY(file_write_control(path_in(commands, "memory.max"), DECIMAL(memory), err));
    TRY(file_write_control(path_in(commands, "pids.max"), DECIMAL(tasks), err));
    freezer = open(path_in(commands, "cgroup.freeze"), O_WRONLY | O_CLOEXEC);
    if (freezer < 0)
        return fail_errno(err, "open the cgroup freezer");
    return file_write_control(path_in(commands, "cgroup.subtree_control"), "+memory", err);
}

/* The guest may remove a cgroup at any time. One that it has frozen itself is left as it is. */
static void freeze_others(void)
{
    AUTO_CLOSEDIR DIR *root = opendir(CGROUP_ROOT);
    struct error ignored;

    for (struct dirent *entry; root && (entry = readdir(root));) {
        if (entry->d_type != DT_DIR || text_is_one_of(entry->d_name, TEXTS(".", "..", top_name)))
            continue;

        AUTO_FREE char *path = xasprintf(CGROUP_ROOT "/%s/cgroup.freeze", entry->d_name);
        if (file_read_number(path, "") == 0 && file_write_control(path, "1", &ignored) == 0)
            list_add(&frozen_others, TAKE(path));
    }
}

static void thaw_others(void)
{
    struct error err;

    for (size_t i = 0; i < frozen_others.count; i++)
        if (file_write_control(frozen_others.items[i], "0", &err) < 0)
            log_warning("%s", err.message);
    list_done_owning(&frozen_others);
}

int cgroups_set_frozen(bool frozen, struct error *err)
{
    if (!frozen)
        thaw_others();
    TRY(file_write_all(freezer, frozen ? "1" : "0", 1, err));
    if (frozen)
        freeze_others();
    return 0;
}

bool cgroups_are_empty(void)
{
    return file_read_number(path_in(commands, "cgroup.events"), "populated ") <= 0;
}

static int cgroup_create(struct cgroup **created, struct error *err)
{
    AUTO_FREE struct cgroup *cgroup = NEW(struct cgroup);

    cgroup->number = cgroups.count;
    TRY(directory_make(path_of(cgroup, ""), 0755, err));
    cgroup->procs_fd = open(path_of(cgroup, "cgroup.procs"), O_WRONLY | O_CLOEXEC);
    if (cgroup->procs_fd < 0)
        return fail_errno(err, "open a cgroup");
    list_add(&cgroups, cgroup);
    *created = TAKE(cgroup);
    return 0;
}

int cgroup_acquire(struct cgroup **acquired, struct error *err)
{
    struct cgroup *found = NULL;

    for (size_t i = 0; i < cgroups.count && !found; i++) {
        struct cgroup *cgroup = cgroups.items[i];

        if (!cgroup->in_use && cgroup_is_empty(cgroup))
            found = cgroup;
    }
    if (!found)
        TRY(cgroup_create(&found, err));
    found->in_use = true;
    found->known_empty = false;
    *acquired = found;
    return 0;
}

void cgroup_release(struct cgroup *cgroup)
{
    if (cgroup)
        cgroup->in_use = false;
}

int cgroup_join(const struct cgroup *cgroup)
{
    return write(cgroup->procs_fd, "0", 1) < 0 ? -1 : 0;
}

bool cgroup_is_empty(struct cgroup *cgroup)
{
    if (!cgroup->known_empty &&
        file_read_number(path_of(cgroup, "cgroup.events"), "populated ") == 0) {
        cgroup->known_empty = true;
        /* Reset the count, so that earlier OOM kills are not attributed to the next command. */
        cgroup_ran_out_of_memory(cgroup);
    }
    return cgroup->known_empty;
}

int cgroup_kill(const struct cgroup *cgroup, struct error *err)
{
    return file_write_control(path_of(cgroup, "cgroup.kill"), "1", err);
}

bool cgroup_ran_out_of_memory(struct cgroup *cgroup)
{
    int64_t before = cgroup->oom_kills;

    cgroup->oom_kills = file_read_number(path_of(cgroup, "memory.events"), "oom_kill ");
    return cgroup->oom_kills > before;
}
