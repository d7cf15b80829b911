#include "services/keeper/vmm/namespace_init.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/async/fiber.h"
#include "services/keeper/jail/cgroup.h"

#define POLL_INTERVAL_MS 250

/* Memory that the keeper and the init process share. */
static struct {
    _Atomic int64_t deadline_ms;
    atomic_bool has_paused_vmms;
} *shared;

static pid_t init;

/* A parent-death signal would not survive a change of user, so a pipe shows the keeper's end. */
static _Noreturn void run_init(int keeper_alive)
{
    struct pollfd keeper = {STDIN_FILENO, POLLIN};
    int64_t handled_ms = NO_DEADLINE;

    dup2(keeper_alive, STDIN_FILENO);
    close_range(STDOUT_FILENO, ~0U, 0);
    while (poll(&keeper, 1, POLL_INTERVAL_MS) <= 0) {
        int64_t deadline_ms = shared->deadline_ms;

        if (deadline_ms == handled_ms || boot_ms() < deadline_ms)
            continue;
        cgroups_signal_all(SIGSTOP);
        shared->has_paused_vmms = true;
        handled_ms = deadline_ms;
    }
    _exit(EXIT_SUCCESS);
}

int namespace_init_start(struct error *err)
{
    int keeper_alive[2];

    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail_errno(err, "map shared memory");
    shared->deadline_ms = NO_DEADLINE;
    if (pipe2(keeper_alive, O_CLOEXEC) < 0 || unshare(CLONE_NEWPID) < 0 || (init = fork()) < 0)
        return fail_errno(err, "make a PID namespace");
    if (init == 0)
        run_init(keeper_alive[0]);
    close(keeper_alive[0]);
    return 0;
}

void namespace_init_kill(void)
{
    AUTO_CLOSE int own = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);

    kill(init, SIGKILL);
    while (wait(NULL) > 0)
        continue;
    /* No process can be created in the dead namespace, and LeakSanitizer forks one at exit. */
    setns(own, CLONE_NEWPID);
}

void namespace_init_set_deadline(int64_t deadline_ms)
{
    shared->deadline_ms = deadline_ms;
}

bool namespace_init_has_paused_vmms(void)
{
    return atomic_exchange(&shared->has_paused_vmms, false);
}
