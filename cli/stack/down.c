#include "cli/stack/down.h"

#include <signal.h>
#include <sys/syscall.h>

#include "cli/commands.h"
#include "cli/profile.h"
#include "cli/stack/host.h"
#include "cli/stack/state.h"
#include "lib/fiber.h"
#include "lib/file.h"
#include "lib/program.h"
#include "lib/settings.h"

#define STOP_PATIENCE MINUTES(5)

int stack_stop(struct error *err)
{
    AUTO_FREE char *keeper = program_sibling("berth-keeper");
    pid_t supervisor = state_holder();
    AUTO_CLOSE int handle = supervisor ? (int)syscall(SYS_pidfd_open, supervisor, 0) : -1;

    if (handle >= 0 && kill(supervisor, SIGTERM) == 0 &&
        fiber_wait_fd(handle, POLLIN, deadline_in(STOP_PATIENCE)) < 0)
        return fail(err, ETIMEDOUT,
                    "the stack (process %d) has not stopped; see " STATE_LOG " in %s", supervisor,
                    setting_text(SETTING_STATE));
    return program_run(TEXTS(keeper, "--sweep", "--state", setting_text(SETTING_STATE)), NULL, err);
}

int command_down(int argc, char **argv, struct error *err)
{
    bool purge = false;
    const struct usage usage = {"sudo berth down [OPTIONS]", "Stops the local stack."};
    const struct option_row options[] = {
        {"purge", .flag = &purge,
         .help = "Also remove its state directory, with every sandbox and snapshot"},
        {0},
    };

    settings_parse(FOR_DOWN, &usage, options, argc, argv);
    TRY(host_require_root("down", err));
    if (state_find(err) < 0)
        return purge && !file_exists(setting_text(SETTING_STATE)) ? 0 : failed(err);
    TRY(stack_stop(err));
    if (!purge)
        return 0;
    profile_forget(setting_text(SETTING_STATE));
    return state_remove(err);
}
