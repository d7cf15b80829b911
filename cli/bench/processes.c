#include "cli/bench/processes.h"

#include <string.h>

#include "cli/supervisor/state_directory.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/text.h"

/* Adds the children of `parent` whose names start with `name`. */
static void add_children(struct list *pids, const char *parent, const char *name)
{
    char path[64];
    AUTO_FREE char *children =
        file_read_line(FORMAT(path, "/proc/%s/task/%s/children", parent, parent));

    for (char *rest = children, *pid; (pid = strsep(&rest, " ")) && *pid;) {
        AUTO_FREE char *command = file_read_line(FORMAT(path, "/proc/%s/comm", pid));

        if (text_after(command, name))
            list_add(pids, xstrdup(pid));
    }
}

void processes_of_services(struct list *pids)
{
    add_children(pids, DECIMAL(state_supervisor_pid()), "berth-");
}

void processes_of_gateway(struct list *pids)
{
    add_children(pids, DECIMAL(state_supervisor_pid()), "berth-gateway");
}

void processes_of_vmms(struct list *pids)
{
    AUTO_OWNING_LIST struct list keepers = {0};

    add_children(&keepers, DECIMAL(state_supervisor_pid()), "berth-keeper");
    for (size_t i = 0; i < keepers.count; i++) {
        add_children(pids, keepers.items[i], "qemu");
        add_children(pids, keepers.items[i], "firecracker");
    }
}

double process_mib(const char *pid, const char *file, const char *key)
{
    char path[64];

    return (double)file_read_number(FORMAT(path, "/proc/%s/%s", pid, file), key) / 1024;
}

double processes_memory_mib(const struct list *pids)
{
    double mib = 0;

    for (size_t i = 0; i < pids->count; i++)
        mib += process_mib(pids->items[i], "smaps_rollup", "Pss:");
    return mib;
}

double processes_cpu_ms(const struct list *pids)
{
    double milliseconds = 0;

    for (size_t i = 0; i < pids->count; i++)
        milliseconds += (double)program_cpu_us((pid_t)strtol(pids->items[i], NULL, 10)) / 1000;
    return milliseconds;
}
