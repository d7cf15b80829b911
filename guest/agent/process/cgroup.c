#include "guest/agent/process/cgroup.h"

#include <fcntl.h>

#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define COMMANDS_CGROUP CGROUP_ROOT "/commands"
#define RESERVED_MEMORY MIB(16)
#define RESERVED_TASKS 200

struct cgroup {
    size_t number;
    int procs_fd;
    int64_t oom_kills;
    bool in_use, known_empty;
};

static struct list cgroups;
/*
 * This file stays open, because a checkpoint waits for it and the guest may unmount or hide its
 * path.
 */
static int freezer = -1;

static const char *path_of(const struct cgroup *cgroup, const char *file)
{
    static char path[96];

    return FORMAT(path, COMMANDS_CGROUP "/%zu/%s", cgroup->number, file);
}

int cgroups_set_up(struct error *err)
{
    int64_t memory = KIB(file_read_number("/proc/meminfo", "MemAvailable:")) - RESERVED_MEMORY;
    int64_t tasks = file_read_number("/proc/sys/kernel/threads-max", "") - RESERVED_TASKS;

    TRY(file_write_control(CGROUP_ROOT "/cgroup.subtree_control", "+memory +pids", err));
    TRY(directory_make(COMMANDS_CGROUP, 0755, err));
    TRY(file_write_control(COMMANDS_CGROUP "/memory.max", DECIMAL(memory), err));
    TRY(file_write_control(COMMANDS_CGROUP "/pids.max", DECIMAL(tasks), err));
    freezer = open(COMMANDS_CGROUP "/cgroup.freeze", O_WRONLY | O_CLOEXEC);
    if (freezer < 0)
        return fail_errno(err, "open the cgroup freezer");
    return file_write_control(COMMANDS_CGROUP "/cgroup.subtree_control", "+memory", err);
}

int cgroups_set_frozen(bool frozen, struct error *err)
{
    return file_write_all(freezer, frozen ? "1" : "0", 1, err);
}

bool cgroups_are_empty(void)
{
    return file_read_number(COMMANDS_CGROUP "/cgroup.events", "populated ") <= 0;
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
