#include "lib/os/program.h"

#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/net/stream.h"

/* The kernel's default hard limit of 4,096 is too low for even one sandbox's connections. */
#define WANTED_FDS 524288

char *program_sibling(const char *name)
{
    char self[PATH_MAX] = "";

    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        return xstrdup(name);
    return xasprintf("%s/%s", dirname(self), name);
}

char *program_data(const char *name)
{
    AUTO_FREE char *relative = xasprintf("../share/berth/%s", name);

    return program_sibling(relative);
}

static int spawn(const char *const *argv, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;

    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    if (output >= 0)
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    /* Libraries open descriptors without O_CLOEXEC, and this program may have inherited some. */
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    int code = posix_spawnp(child, argv[0], &actions, &attributes, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return -code;
}

int program_run(const char *const *argv, struct buffer *output, struct error *err)
{
    AUTO_SHIELD bool shield = fiber_shield();
    int pipe_fds[2] = {-1, -1};
    pid_t child;

    if (output && pipe2(pipe_fds, O_CLOEXEC) < 0)
        return fail_errno(err, "run %s", argv[0]);

    AUTO_STREAM struct stream *child_output = stream_new(pipe_fds[0]);
    int spawned = spawn(argv, pipe_fds[1], &child);
    release_fd(&pipe_fds[1]);
    if (spawned < 0)
        return fail_result(err, spawned, "run %s", argv[0]);
    if (output) {
        while (stream_read_more(child_output, err) == 0)
            continue;
        buffer_append(output, child_output->input.data, child_output->input.length);
    }

    int status;
    int waited = program_wait(child, NO_DEADLINE, &status);
    if (waited < 0)
        return fail_result(err, waited, "wait for %s", argv[0]);
    if (status == 0)
        return 0;

    AUTO_FREE char *end = program_describe_exit(status);
    return fail(err, ECHILD, "%s %s", argv[0], end);
}

int program_wait(pid_t child, int64_t deadline, int *status)
{
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, child, 0);

    if (pidfd >= 0)
        TRY(fiber_wait_fd(pidfd, POLLIN, deadline));
    return waitpid(child, status, 0) < 0 ? -errno : 0;
}

int64_t program_cpu_us(pid_t pid)
{
    struct timespec used = {0};
    clockid_t clock;

    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

char *program_describe_exit(int status)
{
    if (WIFSIGNALED(status))
        return xasprintf("was killed by SIG%s", sigabbrev_np(WTERMSIG(status)) ?: "RT");
    return xasprintf("exited with status %d", WEXITSTATUS(status));
}

void program_reset_signals(void)
{
    sigset_t none;

    for (int number = 1; number <= SIGSYS; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int program_drop_privileges(uid_t user, gid_t group, struct error *err)
{
    if (setgroups(0, NULL) < 0 || setresgid(group, group, group) < 0 ||
        setresuid(user, user, user) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(err, "become user %u", user);
    return 0;
}

void program_raise_fd_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    if (limit.rlim_max >= WANTED_FDS ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){WANTED_FDS, WANTED_FDS}) < 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}
