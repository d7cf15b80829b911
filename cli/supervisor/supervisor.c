#include "cli/supervisor/supervisor.h"

#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "cli/supervisor/api_certificate.h"
#include "cli/supervisor/child.h"
#include "cli/supervisor/mount_namespace.h"
#include "cli/supervisor/services.h"
#include "cli/supervisor/state_directory.h"
#include "cli/supervisor/watchdog.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/os/program.h"

#define MIN_RESTART_DELAY_MS 50
#define MAX_RESTART_DELAY_MS 2000
/* The restart delay doubles after each exit, and is reset once a child has run for this long. */
#define STABLE_RUN_TIME SECONDS(10)
#define CHILD_STOP_TIMEOUT SECONDS(30)
#define STACK_STOP_TIMEOUT MINUTES(5)
#define FILE_CHECK_INTERVAL SECONDS(10)
#define MAX_LOG_SIZE MIB(64)
#define LOG_PATH MOUNTED_STATE "/" STATE_LOG

static struct list children;
static bool stopping;
static struct condition stop_requested;

static void stop_process(const struct child *child, pid_t pid)
{
    AUTO_SHIELD bool shield = fiber_shield();

    kill(pid, child->stop_signal);
    if (program_wait(pid, deadline_in(CHILD_STOP_TIMEOUT), NULL) == 0)
        return;
    kill(pid, SIGKILL);
    if (program_wait(pid, NO_DEADLINE, NULL) < 0)
        log_warning("%s could not be stopped", child->name);
}

/* Like program_wait, with the watchdog running meanwhile. */
static int wait_for_exit(const struct child *child, pid_t pid, int *status)
{
    struct watchdog watchdog = {child, pid};
    AUTO_STOP struct fiber *watching = fiber_start(watchdog_run, &watchdog);

    return program_wait(pid, NO_DEADLINE, status);
}

/* The body of one child's fiber. Stopping the fiber stops the child. */
static void keep_running(void *argument)
{
    const struct child *child = argument;
    int64_t delay = 0;

    do {
        int64_t started_at = now_ms();
        struct error err;
        int status = 0;
        pid_t pid;
        int result = child_start(child, &pid, &err);

        if (result == 0)
            result = wait_for_exit(child, pid, &status);
        if (result == -ECANCELED) {
            stop_process(child, pid);
            return;
        }

        AUTO_FREE char *outcome =
            result < 0 ? xstrdup("could not be started") : program_describe_exit(status);
        log_warning("%s %s; starting it again", child->name, outcome);
        delay = now_ms() - started_at > STABLE_RUN_TIME
                    ? MIN_RESTART_DELAY_MS
                    : MIN(2 * delay + MIN_RESTART_DELAY_MS, MAX_RESTART_DELAY_MS);
    } while (fiber_sleep(delay) == 0);
}

/* Every child has the log open for appending, so it is copied and truncated rather than renamed. */
static void rotate_log(void)
{
    struct stat log;
    struct error err;

    if (stat(LOG_PATH, &log) == 0 && log.st_size > MAX_LOG_SIZE &&
        (program_run(TEXTS("cp", "-p", LOG_PATH, LOG_PATH ".1"), NULL, &err) < 0 ||
         truncate(LOG_PATH, 0) < 0))
        log_warning("the log could not be rotated");
}

/* Starts the children in order, and after SIGTERM stops them in reverse order. */
static void supervise(void *argument UNUSED)
{
    AUTO_LIST struct list fibers = {0};

    for (size_t i = 0; i < children.count; i++)
        list_add(&fibers, fiber_start(keep_running, children.items[i]));
    while (!stopping)
        if (condition_wait(&stop_requested, deadline_in(FILE_CHECK_INTERVAL)) == -ETIMEDOUT) {
            rotate_log();
            api_certificate_refresh();
        }
    for (size_t i = fibers.count; i-- > 0;)
        fiber_stop(fibers.items[i]);
    loop_stop();
}

static void on_terminate(evutil_socket_t number UNUSED, short what UNUSED, void *argument UNUSED)
{
    stopping = true;
    condition_broadcast(&stop_requested);
}

static _Noreturn void supervisor_main(int log)
{
    int null_device = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct error err;

    program_reset_signals();
    if (setsid() < 0 || dup2(null_device, STDIN_FILENO) < 0 || dup2(log, STDOUT_FILENO) < 0 ||
        dup2(log, STDERR_FILENO) < 0)
        die("detach: %m");
    close_range(STDERR_FILENO + 1, ~0U, 0);
    if (state_lock(&err) < 0 || mount_namespace_enter(&err) < 0 ||
        services_prepare(&children, &err) < 0)
        die("%s", err.message);

    AUTO_WATCH struct event *terminate = evsignal_new(loop_base(), SIGTERM, on_terminate, NULL);
    evsignal_add(terminate, NULL);
    fiber_spawn(supervise, NULL);
    loop_run();
    mount_namespace_leave();
    _exit(EXIT_SUCCESS);
}

int supervisor_start(pid_t *pid, struct error *err)
{
    AUTO_FREE char *path = state_path(STATE_LOG);
    AUTO_CLOSE int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    if (log < 0)
        return fail_errno(err, "%s", path);
    fflush(NULL);

    *pid = fork();
    if (*pid == 0)
        supervisor_main(log);
    return *pid < 0 ? fail_errno(err, "fork") : 0;
}

int supervisor_stop(struct error *err)
{
    AUTO_FREE char *keeper = program_sibling("berth-keeper");
    pid_t supervisor = state_supervisor_pid();
    AUTO_CLOSE int pidfd = supervisor ? (int)syscall(SYS_pidfd_open, supervisor, 0) : -1;

    if (pidfd >= 0 && kill(supervisor, SIGTERM) == 0 &&
        fiber_wait_fd(pidfd, POLLIN, deadline_in(STACK_STOP_TIMEOUT)) < 0)
        return fail(err, ETIMEDOUT,
                    "the stack (process %d) has not stopped; see " STATE_LOG " in %s", supervisor,
                    setting_text(SETTING_STATE));
    return program_run(TEXTS(keeper, "--sweep", "--state", setting_text(SETTING_STATE)), NULL, err);
}
