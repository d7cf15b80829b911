#include "guest/agent/system/shutdown.h"

#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>

#include "guest/agent/process/cgroup.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define COMMAND_DIRECTORY "/usr/local/sbin"
#define AGENT_PROGRAM "/proc/1/exe"
/*
 * Gives the command that asked for the shutdown time to exit, and its status time to reach the
 * host.
 */
#define START_DELAY_MS 500
#define TERMINATE_TIMEOUT SECONDS(10)
#define KILL_TIMEOUT SECONDS(2)
#define POLL_INTERVAL_MS 20

static const struct action {
    const char *command;
    int signal, how;
} actions[] = {
    {"reboot", SIGTERM, RB_AUTOBOOT},
    {"poweroff", SIGUSR2, RB_POWER_OFF},
    {"halt", SIGUSR1, RB_POWER_OFF},
    {"shutdown", SIGUSR2, RB_POWER_OFF},
};

static int signal_fd = -1;

static void kill_all(int signal, int64_t timeout)
{
    int64_t deadline = deadline_in(timeout);

    kill(-1, signal);
    kill(-1, SIGCONT);
    while (!cgroups_are_empty() && now_ms() < deadline)
        fiber_sleep(POLL_INTERVAL_MS);
}

static void shut_down(int how)
{
    fiber_sleep(START_DELAY_MS);
    kill_all(SIGTERM, TERMINATE_TIMEOUT);
    kill_all(SIGKILL, KILL_TIMEOUT);
    sync();
    /* If this fails, the next boot replays the journal. */
    mount(NULL, "/", NULL, MS_REMOUNT | MS_RDONLY, NULL);
    reboot(how);
}

static void wait_for_signals(void *argument UNUSED)
{
    struct signalfd_siginfo request;

    while (fiber_wait_fd(signal_fd, POLLIN, NO_DEADLINE) == 0) {
        if (read(signal_fd, &request, sizeof(request)) < 0)
            continue;
        for (size_t i = 0; i < COUNT(actions); i++)
            if ((int)request.ssi_signo == actions[i].signal)
                shut_down(actions[i].how);
    }
}

/*
 * These links come first in PATH, because an image's own commands need an init that is not running.
 */
static int link_commands(struct error *err)
{
    char path[64];

    TRY(directory_make(COMMAND_DIRECTORY, 0755, err));
    for (size_t i = 0; i < COUNT(actions); i++)
        if (symlink(AGENT_PROGRAM, FORMAT(path, COMMAND_DIRECTORY "/%s", actions[i].command)) < 0 &&
            errno != EEXIST)
            return fail_errno(err, "%s", path);
    return 0;
}

void shutdown_unlink_commands(void)
{
    for (size_t i = 0; i < COUNT(actions); i++) {
        char path[64], target[64] = "";

        FORMAT(path, COMMAND_DIRECTORY "/%s", actions[i].command);
        if (readlink(path, target, sizeof(target) - 1) > 0 && text_equal(target, AGENT_PROGRAM))
            unlink(path);
    }
}

int shutdown_set_up(struct error *err)
{
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(actions); i++)
        sigaddset(&signals, actions[i].signal);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signal_fd < 0)
        return fail_errno(err, "listen for a reboot");
    fiber_spawn(wait_for_signals, NULL);

    /* A full disk must still boot. */
    if (link_commands(err) < 0)
        log_warning("%s", err->message);
    return 0;
}

static const struct action *find_action(const char *command)
{
    for (size_t i = 0; i < COUNT(actions); i++)
        if (text_equal(actions[i].command, command))
            return &actions[i];
    die("this is the first process of a Berth guest, and runs nowhere else");
}

int shutdown_command(int argc, char **argv)
{
    const char *name = basename(argv[0]);
    const struct action *action = find_action(name);
    bool force = false;

    for (int i = 1; i < argc; i++) {
        if (text_is_one_of(argv[i], TEXTS("-f", "--force")))
            force = true;
        else if (text_is_one_of(argv[i], TEXTS("-r", "--reboot")))
            action = find_action("reboot");
        else if (text_is_one_of(argv[i], TEXTS("-h", "-p", "-P", "--poweroff")))
            action = find_action("poweroff");
        else if (!text_equal(argv[i], "now"))
            die("unknown argument '%s'; usage: %s [--force] [--reboot | --poweroff] [now]", argv[i],
                name);
    }
    if (force)
        sync();
    if ((force ? reboot(action->how) : kill(1, action->signal)) < 0)
        die("%s: %m", name);
    return EXIT_SUCCESS;
}
