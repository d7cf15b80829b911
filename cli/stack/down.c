/* `berth down`: stops the local stack. */
#include "cli/client/profile.h"
#include "cli/client/progress.h"
#include "cli/commands.h"
#include "cli/stack/control.h"
#include "cli/supervisor/host.h"
#include "cli/supervisor/state_directory.h"
#include "cli/supervisor/supervisor.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"

int command_down(struct invocation *invocation, struct error *err)
{
    bool purge = false, force = false;
    const struct usage usage = {
        "sudo berth down [OPTIONS]",
        "Suspends every sandbox, and stops the local stack. The next berth up wakes them."};
    const struct option_row options[] = {
        {"purge", .flag = &purge,
         .help = "Also remove its state directory, with every sandbox and snapshot"},
        {"force", .flag = &force,
         .help = "Do not suspend: sandboxes lose their processes and unsynced writes"},
        {0},
    };

    settings_parse(PROGRAM_DOWN, &usage, options, invocation->argc, invocation->argv);
    TRY(host_require_root("down", err));
    if (state_find(err) < 0)
        return purge && !file_exists(setting_text(SETTING_STATE)) ? 0 : failed(err);

    SHOW_PROGRESS("Stopping Berth");
    TRY(purge || force ? supervisor_stop(err) : stack_suspend_and_stop(err));
    if (!purge)
        return 0;
    profile_remove(setting_text(SETTING_STATE));
    return state_remove(err);
}
