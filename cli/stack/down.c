#include "cli/stack/down.h"

#include <signal.h>
#include <sys/syscall.h>

#include "cli/client/node.h"
#include "cli/client/profile.h"
#include "cli/commands.h"
#include "cli/supervisor/host.h"
#include "cli/supervisor/join.h"
#include "cli/supervisor/state_directory.h"
#include "lib/async/fiber.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"

#define STOP_TIMEOUT MINUTES(5)

/* Returns once every process, VM and mount of it is gone. One that is not running is fine. */
static int stack_stop(struct error *err)
{
    AUTO_FREE char *keeper = program_sibling("berth-keeper");
    pid_t supervisor = state_supervisor_pid();
    AUTO_CLOSE int handle = supervisor ? (int)syscall(SYS_pidfd_open, supervisor, 0) : -1;

    if (handle >= 0 && kill(supervisor, SIGTERM) == 0 &&
        fiber_wait_fd(handle, POLLIN, deadline_in(STOP_TIMEOUT)) < 0)
        return fail(err, ETIMEDOUT,
                    "the stack (process %d) has not stopped; see " STATE_LOG " in %s", supervisor,
                    setting_text(SETTING_STATE));
    return program_run(TEXTS(keeper, "--sweep", "--state", setting_text(SETTING_STATE)), NULL, err);
}

int stack_suspend_and_stop(struct error *err)
{
    struct error unopened;

    if (!state_supervisor_pid() ||
        (stack_has_joined() ? join_suspend_sandboxes(err) : stack_turn("close", err)) == 0)
        return stack_stop(err);
    if (!stack_has_joined() && err->code != ENOTCONN && stack_turn("open", &unopened) < 0)
        fprintf(stderr, "berth: not every sandbox has woken again; see berth ls\n");
    return fail(err, err->code,
                "%s\nThe stack runs on, since not all of its sandboxes could be suspended. With\n"
                "berth down --force they lose their processes, and boot from their disks.",
                err->message);
}

int command_down(int argc, char **argv, struct error *err)
{
    bool purge = false, force = false;
    const struct usage usage = {
        "sudo berth down [OPTIONS]",
        "Suspends every sandbox, and stops the local stack. The next berth up wakes them."};
    const struct option_row options[] = {
        {"purge", .flag = &purge,
         .help = "Also remove its state directory, with every sandbox and snapshot"},
        {"force", .flag = &force,
         .help = "Suspend nothing: sandboxes lose their processes and what they have not synced"},
        {0},
    };

    settings_parse(PROGRAM_DOWN, &usage, options, argc, argv);
    TRY(host_require_root("down", err));
    if (state_find(err) < 0)
        return purge && !file_exists(setting_text(SETTING_STATE)) ? 0 : failed(err);
    TRY(purge || force ? stack_stop(err) : stack_suspend_and_stop(err));
    if (!purge)
        return 0;
    profile_remove(setting_text(SETTING_STATE));
    return state_remove(err);
}
