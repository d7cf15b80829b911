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

#define AUTO_ENDS AUTO(close_ends)

/* Descriptors, in the order stdin, stdout, stderr. */
struct ends {
    int fds[3];
};

enum step { STEP_SET_UP, STEP_CWD, STEP_EXEC };

/* Shared with the child, which leaves its failure here. */
struct child {
    const struct process_start *request;
    const struct user *user;
    const char *cwd;
    const struct cgroup *cgroup;
    const struct ends *ends;
    enum step step;
    int failure;
};

static void close_ends(struct ends *ends)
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

static int open_terminal(const struct process_start *request, struct ends *own, struct ends *childs)
{
    struct winsize size = {.ws_col = request->columns, .ws_row = request->rows};

    own->fds[1] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (own->fds[1] < 0 || unlockpt(own->fds[1]) < 0 || ioctl(own->fds[1], TIOCSWINSZ, &size) < 0)
        return -1;
    own->fds[0] = fcntl(own->fds[1], F_DUPFD_CLOEXEC, 0);
    for (size_t i = 0; i < COUNT(childs->fds); i++)
        if ((childs->fds[i] = ioctl(own->fds[1], TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
            return -1;
    return fcntl(own->fds[1], F_SETFL, O_NONBLOCK);
}

static int open_pipes(struct ends *own, struct ends *childs)
{
    for (int i = 0; i < (int)COUNT(own->fds); i++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
            return -1;
        own->fds[i] = ends[i == STDIN_FILENO];
        childs->fds[i] = ends[i != STDIN_FILENO];
        fcntl(own->fds[i], F_SETFL, O_NONBLOCK);
    }
    return 0;
}

/* As the user, who can then open them again as /dev/stdout and the like. */
static int open_ends(const struct process_start *request, const struct user *user, struct ends *own,
                     struct ends *childs, struct error *err)
{
    setfsuid(user->uid);
    int result = request->columns ? open_terminal(request, own, childs) : open_pipes(own, childs);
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
    /* The C library's wrappers take a child that shares memory for a thread. */
    return (int)(syscall(SYS_setgroups, user->group_count, user->groups) ?: syscall(SYS_setgid, user->gid)
                                                                         ?: syscall(SYS_setuid, user->uid));
}

/* An exec that fails has built a new address space first, so looking beforehand is quicker. */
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
        /* A user such as nobody has no home, and still runs commands. */
        if (chdir(child->cwd) == 0 || !child->request->cwd) {
            child->step = STEP_EXEC;
            exec_program((char *const *)child->request->argv);
        }
    }
    child->failure = errno;
    _exit(EXIT_FAILURE);
}

/* Sharing memory until the exec saves copying the page tables of all retained output. */
static pid_t run_child(struct child *child, const struct list *environment)
{
    static alignas(16) char stack[KIB(256)];
    char **own_environment = environ;

    environ = (char **)environment->items;
    pid_t pid = clone(child_main, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, child);
    environ = own_environment;
    return pid;
}

static int explain(struct call *call, const struct child *child, struct error *err)
{
    int failure = child->failure;

    if (child->step == STEP_CWD) {
        call->faulty_field = "cwd";
        return fail(err, EINVAL, "cannot change to %s: %s", child->cwd, strerror(failure));
    }
    if (child->step == STEP_SET_UP)
        return fail_result(err, -failure, "start a process");
    call->faulty_field = "command";
    return fail_result(err, -failure, "cannot run '%s'", child->request->argv[0]);
}

int spawn(struct call *call, const struct user *user, const char *cwd, const struct cgroup *cgroup,
          struct spawned *spawned, struct error *err)
{
    const struct process_start *request = call->request;
    AUTO_ENDS struct ends own = {{-1, -1, -1}};
    AUTO_ENDS struct ends childs = {{-1, -1, -1}};
    AUTO_LIST struct list environment = {0};
    struct child child = {request, user, cwd, cgroup, &childs};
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
    TRY(open_ends(request, user, &own, &childs, err));

    pid_t pid = run_child(&child, &environment);
    if (pid < 0)
        return fail_errno(err, "start a process");
    if (child.failure)
        return explain(call, &child, err);
    *spawned = (struct spawned){
        pid, take_fd(&own.fds[0]), .outputs = {take_fd(&own.fds[1]), take_fd(&own.fds[2])},
        .childs_outputs = {take_fd(&childs.fds[1]), take_fd(&childs.fds[2])}};
    return 0;
}
