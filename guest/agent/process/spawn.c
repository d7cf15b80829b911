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

#include "guest/agent/system/defaults.h"
#include "guest/agent/system/trust.h"
#include "lib/list.h"
#include "lib/text.h"
#include "schemas/guest.h"

#define AUTO_CLOSE_STDIO AUTO(close_stdio)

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
    enum step step;
    int failure;
};

static void close_stdio(struct stdio_fds *ends)
{
    for (size_t i = 0; i < COUNT(ends->fds); i++)
        release_fd(&ends->fds[i]);
}

static void set_variable(struct list *environment, const char *entry)
{
    size_t name_length = strcspn(entry, "=") + 1;

    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], entry, name_length) == 0) {
            environment->items[i] = (void *)entry;
            return;
        }
    }
    list_add(environment, entry);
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

static int set_up_child(const struct child *child)
{
    const struct user *user = child->user;
    sigset_t none;

    sigemptyset(&none);
    signal(SIGPIPE, SIG_DFL);
    if (sigprocmask(SIG_SETMASK, &none, NULL) < 0 || cgroup_join(child->cgroup) < 0 || setsid() < 0)
        return -1;
    for (int fd = 0; fd < (int)COUNT(child->ends->fds); fd++)
        if (dup2(child->ends->fds[fd], fd) < 0)
            return -1;
    if (child->request->columns && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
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

/* The child shares memory until its exec, which avoids copying the agent's page tables. */
static pid_t run_child(struct child *child, const struct list *environment)
{
    static alignas(16) char stack[KIB(256)];
    char **own_environment = environ;

    environ = (char **)environment->items;
    pid_t pid = clone(child_main, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, child);
    environ = own_environment;
    return pid;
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
    AUTO_LIST struct list environment = {0};
    struct child child = {
        .request = request, .user = user, .cwd = cwd, .cgroup = cgroup, .ends = &child_side};
    char home[300], name[80], login[80], shell[160];

    for (const char *const *entry =
             TEXTS(("PATH=" DEFAULT_PATH), "LANG=C.UTF-8", FORMAT(home, "HOME=%s", user->home),
                   FORMAT(name, "USER=%s", user->name), FORMAT(login, "LOGNAME=%s", user->name),
                   FORMAT(shell, "SHELL=%s", user->shell),
                   request->columns ? "TERM=xterm-256color" : NULL);
         *entry; entry++)
        list_add(&environment, *entry);
    trust_add_variables(&environment);
    for (const char *const *entry = defaults_get()->env; entry && *entry; entry++)
        set_variable(&environment, *entry);
    for (const char *const *entry = request->env; entry && *entry; entry++)
        set_variable(&environment, *entry);
    TRY(open_stdio(request, user, &agent_side, &child_side, err));

    pid_t pid = run_child(&child, &environment);
    if (pid < 0)
        return fail_errno(err, "start a process");
    if (child.failure)
        return fail_from_child(call, &child, err);
    *spawned = (struct spawned){
        .pid = pid,
        .input = take_fd(&agent_side.fds[0]),
        .outputs = {take_fd(&agent_side.fds[1]), take_fd(&agent_side.fds[2])},
        .child_outputs = {take_fd(&child_side.fds[1]), take_fd(&child_side.fds[2])}};
    return 0;
}
