#include "guest/agent/process/spawn.h"

#include <fcntl.h>
#include <pty.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "guest/agent/process/environment.h"
#include "guest/agent/system/systemd.h"
#include "guest/agent/trust/trust.h"
#include "lib/list.h"
#include "lib/text.h"

#define AUTO_CLOSE_STDIO AUTO(close_stdio)
#define STACK_SIZE KIB(256)

/* Descriptors for stdin, stdout and stderr, in that order. */
struct stdio_fds {
    int fds[3];
};

enum step { STEP_SET_UP, STEP_CWD, STEP_EXEC };

/* The child shares this memory, and records the step and errno of its failure here. */
struct child {
    const struct process_start *request;
    const struct user *user;
    const char *cwd;
    const struct cgroup *cgroup;
    const struct stdio_fds *ends;
    pid_t pid;
    enum step step;
    int failure;
};

static void close_stdio(struct stdio_fds *ends)
{
    for (size_t i = 0; i < COUNT(ends->fds); i++)
        release_fd(&ends->fds[i]);
}

/* This and open_pipes return 0, or -1 and set errno. */
static int open_terminal(const struct process_start *request, struct stdio_fds *agent_side,
                         struct stdio_fds *child_side)
{
    struct winsize size = {.ws_col = request->columns, .ws_row = request->rows};

    agent_side->fds[1] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (agent_side->fds[1] < 0 || unlockpt(agent_side->fds[1]) < 0 ||
        ioctl(agent_side->fds[1], TIOCSWINSZ, &size) < 0)
        return -1;
    agent_side->fds[0] = fcntl(agent_side->fds[1], F_DUPFD_CLOEXEC, 0);
    for (size_t i = 0; i < COUNT(child_side->fds); i++)
        if ((child_side->fds[i] =
                 ioctl(agent_side->fds[1], TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
            return -1;
    return fcntl(agent_side->fds[1], F_SETFL, O_NONBLOCK);
}

static int open_pipes(struct stdio_fds *agent_side, struct stdio_fds *child_side)
{
    for (int i = 0; i < (int)COUNT(agent_side->fds); i++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
            return -1;
        agent_side->fds[i] = ends[i == STDIN_FILENO];
        child_side->fds[i] = ends[i != STDIN_FILENO];
        fcntl(agent_side->fds[i], F_SETFL, O_NONBLOCK);
    }
    return 0;
}

/* Creates them as the user, so that the program can reopen them as /dev/stdout and so on. */
static int open_stdio(const struct process_start *request, const struct user *user,
                      struct stdio_fds *agent_side, struct stdio_fds *child_side, struct error *err)
{
    setfsuid(user->uid);
    int result = request->columns ? open_terminal(request, agent_side, child_side)
                                  : open_pipes(agent_side, child_side);
    setfsuid(0);
    return result < 0 ? fail_errno(err, "open standard input and output") : 0;
}

/* The agent's unit is exempt from the OOM killer, and commands must not inherit that. */
static int reset_oom_score(void)
{
    AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    return score >= 0 && write(score, "0", 1) < 0 ? -1 : 0;
}

static int set_up_child(const struct child *child)
{
    const struct user *user = child->user;
    sigset_t none;

    sigemptyset(&none);
    signal(SIGPIPE, SIG_DFL);
    if (sigprocmask(SIG_SETMASK, &none, NULL) < 0 || cgroup_join(child->cgroup) < 0 ||
        (systemd_runs_agent() && reset_oom_score() < 0))
        return -1;
    for (int fd = 0; fd < (int)COUNT(child->ends->fds); fd++)
        if (dup2(child->ends->fds[fd], fd) < 0)
            return -1;
    if (child->request->columns && (setsid() < 0 || ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0))
        return -1;
    /*
     * Use raw system calls, because the C library would treat a child that shares memory as a
     * thread.
     */
    if (syscall(SYS_setgroups, user->group_count, user->groups) < 0 ||
        syscall(SYS_setgid, user->gid) < 0 || syscall(SYS_setuid, user->uid) < 0)
        return -1;
    return 0;
}

/* Searches PATH with access(2) first, because each failed exec builds a new address space. */
static void exec_program(char *const *argv)
{
    const char *rest = strchr(argv[0], '/') ? NULL : getenv("PATH");
    char path[PATH_MAX];

    while (rest && *rest == '/') {
        int length = (int)strcspn(rest, ":");

        if (access(FORMAT(path, "%.*s/%s", length, rest, argv[0]), F_OK) == 0) {
            execv(path, argv);
            break;
        }
        rest += length + (rest[length] == ':');
    }
    execvp(argv[0], argv);
}

static int child_main(void *argument)
{
    struct child *child = argument;

    if (set_up_child(child) == 0) {
        child->step = STEP_CWD;
        /* A user such as nobody has no home directory, but must still be able to run commands. */
        if (chdir(child->cwd) == 0 || !child->request->cwd) {
            child->step = STEP_EXEC;
            exec_program((char *const *)child->request->argv);
        }
    }
    child->failure = errno;
    _exit(EXIT_FAILURE);
}

/*
 * Starts a session, starts the command in it as the agent's child, and exits. A command that led
 * its process group would behave differently than in a script: setsid(1), for one, would fork.
 */
static int session_leader_main(void *argument)
{
    static alignas(16) char stack[STACK_SIZE];
    struct child *child = argument;

    if (setsid() < 0 ||
        (child->pid = clone(child_main, stack + sizeof(stack),
                            CLONE_VM | CLONE_VFORK | CLONE_PARENT | SIGCHLD, child)) < 0)
        child->failure = errno;
    _exit(EXIT_SUCCESS);
}

/*
 * Returns the id of the command's session, or -1 and sets errno. A command on a terminal leads the
 * session itself, because the terminal hangs up when its leader exits. The child shares memory
 * until its exec, which avoids copying the agent's page tables.
 */
static pid_t run_child(struct child *child, const struct list *environment)
{
    static alignas(16) char stack[STACK_SIZE];
    bool has_terminal = child->request->columns > 0;
    char **own_environment = environ;

    environ = (char **)environment->items;
    pid_t session = clone(has_terminal ? child_main : session_leader_main, stack + sizeof(stack),
                          CLONE_VM | CLONE_VFORK | SIGCHLD, child);
    environ = own_environment;
    if (has_terminal)
        child->pid = session;
    return session;
}

static int fail_from_child(struct call *call, const struct child *child, struct error *err)
{
    int failure = child->failure;

    if (child->step == STEP_CWD) {
        call->error_field = "cwd";
        return fail(err, EINVAL, "cannot change to %s: %s", child->cwd, strerror(failure));
    }
    if (child->step == STEP_SET_UP)
        return fail_result(err, -failure, "start a process");
    call->error_field = "command";
    return fail_result(err, -failure, "cannot run '%s'", child->request->argv[0]);
}

int spawn(struct call *call, const struct user *user, const char *cwd, const struct cgroup *cgroup,
          struct spawned *spawned, struct error *err)
{
    const struct process_start *request = call->request;
    AUTO_CLOSE_STDIO struct stdio_fds agent_side = {{-1, -1, -1}};
    AUTO_CLOSE_STDIO struct stdio_fds child_side = {{-1, -1, -1}};
    AUTO_OWNING_LIST struct list environment = {0};
    struct child child = {
        .request = request, .user = user, .cwd = cwd, .cgroup = cgroup, .ends = &child_side};

    trust_update();
    environment_build(request, user, cwd, &environment);
    TRY(open_stdio(request, user, &agent_side, &child_side, err));

    pid_t session = run_child(&child, &environment);
    if (session < 0)
        return fail_errno(err, "start a process");
    if (child.failure)
        return fail_from_child(call, &child, err);
    *spawned = (struct spawned){
        .pid = child.pid,
        .session = session,
        .input = take_fd(&agent_side.fds[0]),
        .outputs = {take_fd(&agent_side.fds[1]), take_fd(&agent_side.fds[2])},
        .child_outputs = {take_fd(&child_side.fds[1]), take_fd(&child_side.fds[2])}};
    return 0;
}
