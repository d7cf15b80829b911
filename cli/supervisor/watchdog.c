#include "cli/supervisor/watchdog.h"

#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "cli/supervisor/child.h"
#include "cli/supervisor/mount_namespace.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/net/socket.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/heartbeat.h"
#include "lib/text.h"

#define SOCKET_DIRECTORY MOUNTED_STATE "/run/heartbeats"
/* A silent child is checked this many times before its timeout expires. */
#define STEPS_PER_TIMEOUT 100
/* With less free space than this, a child is not killed, because it might not start again. */
#define MIN_FREE_BYTES MIB(16)

enum activity { IDLE, RUNNABLE, WAITING_FOR_DISK };

static int bind_socket(const char *path, int *bound, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCKET_FLAGS, 0);

    unlink(FORMAT(address.sun_path, "%s", path));
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return fail_errno(err, "bind %s", path);
    *bound = take_fd(&fd);
    return 0;
}

int watchdog_expect_heartbeats(struct child *child, struct error *err)
{
    AUTO_FREE char *path = xasprintf(SOCKET_DIRECTORY "/%s", child->name);

    TRY(directory_make(SOCKET_DIRECTORY, 0755, err));
    TRY(bind_socket(path, &child->heartbeat_socket, err));
    if (chown(path, child->uid, child->gid) < 0 || chmod(path, 0600) < 0)
        return fail_errno(err, "%s", path);
    list_add_format(&child->environment, HEARTBEAT_SOCKET_VARIABLE "=%s", path);
    list_add_format(&child->environment, HEARTBEAT_TIMEOUT_VARIABLE "=%ld",
                    child->timeout_ms * 1000);
    return 0;
}

/* Returns the activity of the process's busiest thread. */
static enum activity activity_of(pid_t pid)
{
    AUTO_FREE char *pattern = xasprintf("/proc/%d/task/*/stat", pid);
    AUTO(globfree) glob_t threads = {0};
    enum activity activity = IDLE;

    glob(pattern, GLOB_NOSORT, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        AUTO_FREE char *line = file_read_line(threads.gl_pathv[i]);
        const char *after_name = line ? strrchr(line, ')') : NULL;

        if (text_after(after_name, ") D"))
            return WAITING_FOR_DISK;
        if (text_after(after_name, ") R"))
            activity = RUNNABLE;
    }
    return activity;
}

/* Adds the process ids of the child's workers to an owning list, as decimal strings. */
static void list_workers(const struct watchdog *watchdog, struct list *workers)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/children", watchdog->pid, watchdog->pid);
    AUTO_FREE char *line = watchdog->child->forks_workers ? file_read_line(path) : NULL;

    for (char *rest = line, *id; (id = strsep(&rest, " ")) && *id;)
        list_add(workers, xstrdup(id));
}

static pid_t parse_pid(const char *id)
{
    return (pid_t)strtol(id, NULL, 10);
}

/* Returns whether a busy CPU or disk, rather than a hang, could explain the lack of an answer. */
static bool host_is_slow(const struct watchdog *watchdog, pid_t probe)
{
    AUTO_OWNING_LIST struct list workers = {0};

    list_workers(watchdog, &workers);
    for (size_t i = 0; i < workers.count; i++)
        if (activity_of(parse_pid(workers.items[i])) != IDLE)
            return true;
    return activity_of(watchdog->pid) == WAITING_FOR_DISK ||
           (probe > 0 && activity_of(probe) != IDLE);
}

static bool disk_is_full(void)
{
    struct statvfs disk;

    return statvfs(MOUNTED_STATE, &disk) == 0 && disk.f_bavail * disk.f_frsize < MIN_FREE_BYTES;
}

static int wait_for_heartbeat(int socket, int64_t deadline)
{
    TRY(fiber_wait_fd(socket, POLLIN, deadline));
    while (recv(socket, NULL, 0, 0) >= 0)
        continue;
    return 0;
}

/* Starts the probe unless `*pid` is running, and leaves it running if the deadline passes. */
static int wait_for_probe(const struct child *probe, pid_t *pid, int64_t deadline)
{
    struct error err;
    int status;

    if (*pid <= 0)
        TRY(child_start(probe, pid, &err));
    TRY(program_wait(*pid, deadline, &status));
    *pid = 0;
    return WIFEXITED(status) && WEXITSTATUS(status) <= probe->max_healthy_status ? 0 : -EIO;
}

static void stop_probe(const pid_t *pid)
{
    AUTO_SHIELD bool shield = fiber_shield();

    if (*pid > 0 && kill(*pid, SIGKILL) == 0 && program_wait(*pid, NO_DEADLINE, NULL) < 0)
        log_warning("a probe could not be stopped");
}

/*
 * Returns 0 once the child answers, -ETIMEDOUT if it has hung, or -ECANCELED. The silence is
 * counted in steps rather than read from a clock, so that a suspended or frozen host adds at most
 * one step. While the child is runnable, only the CPU time that it gets is counted.
 */
static int wait_for_answer(const struct watchdog *watchdog)
{
    const struct child *child = watchdog->child;
    int64_t step_ms = child->timeout_ms / STEPS_PER_TIMEOUT + 1;
    AUTO(stop_probe) pid_t probe = 0;

    for (int64_t silent_ms = 0; silent_ms < child->timeout_ms || disk_is_full();) {
        int64_t deadline = deadline_in(step_ms), cpu_us = program_cpu_us(watchdog->pid);
        int result = child->probe ? wait_for_probe(child->probe, &probe, deadline)
                                  : wait_for_heartbeat(child->heartbeat_socket, deadline);

        if (result == 0 || result == -ECANCELED)
            return result;
        TRY(fiber_sleep(MAX(deadline - now_ms(), 0)));
        if (host_is_slow(watchdog, probe))
            silent_ms = MAX(silent_ms - step_ms, 0);
        else if (activity_of(watchdog->pid) == RUNNABLE)
            silent_ms += MIN((program_cpu_us(watchdog->pid) - cpu_us) / 1000, step_ms);
        else
            silent_ms += step_ms;
    }
    return -ETIMEDOUT;
}

/* The workers are killed too, because any that survived would stop a new server from starting. */
static void kill_child(const struct watchdog *watchdog)
{
    AUTO_OWNING_LIST struct list workers = {0};

    /* Stop it first, so that it does not start or reap a worker meanwhile. */
    kill(watchdog->pid, SIGSTOP);
    list_workers(watchdog, &workers);
    for (size_t i = 0; i < workers.count; i++)
        kill(parse_pid(workers.items[i]), SIGKILL);
    kill(watchdog->pid, SIGKILL);
}

void watchdog_run(void *argument)
{
    const struct watchdog *watchdog = argument;
    const struct child *child = watchdog->child;
    int result = 0;

    if (!child->probe && child->heartbeat_socket < 0)
        return;
    while (result == 0) {
        result = fiber_sleep(child->timeout_ms / HEARTBEATS_PER_TIMEOUT);
        if (result == 0)
            result = wait_for_answer(watchdog);
    }
    if (result != -ETIMEDOUT)
        return;
    log_warning("%s has not answered for %ld s; killing it", child->name, child->timeout_ms / 1000);
    kill_child(watchdog);
}
