#include "cli/supervisor/join.h"

#include "cli/supervisor/state_directory.h"
#include "common/keeper_client.h"
#include "lib/clock.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"

#define INVITATION_FILE STATE_SECRETS "/node.env"

bool stack_has_joined(void)
{
    AUTO_FREE char *saved = state_path(INVITATION_FILE);

    return file_exists(saved);
}

int join_load_invitation(const char *file, struct error *err)
{
    AUTO_FREE char *directory = state_path(STATE_SECRETS);
    AUTO_FREE char *database = state_path(STATE_DATABASE);
    AUTO_FREE char *saved = state_path(INVITATION_FILE);
    AUTO_BUFFER struct buffer text = {0};

    if (!file)
        return stack_has_joined() ? settings_load(saved, err) : 0;
    if (file_exists(database))
        return fail(
            err, EEXIST,
            "%s holds a stack with its own control plane; to join, give --state a new directory",
            setting_text(SETTING_STATE));
    TRY(settings_load(file, err));
    if (!setting_given(SETTING_NODE_KEY) || !setting_given(SETTING_NATS_URL))
        return fail(err, EINVAL, "--join: %s is not an invitation from berth cluster invite", file);
    TRY(file_read(file, MIB(1), &text, err));
    TRY(directory_make_durably(directory, 0700, err));
    return file_replace_durably(saved, buffer_bytes(&text), 0600, err);
}

int join_suspend_sandboxes(struct error *err)
{
    return keeper_request(
        (struct keeper_call){KEEPER_NODE_SOCKET,
                             MESSAGE(keeper_vacate, setting_milliseconds(SETTING_STOP_TIMEOUT)),
                             .deadline = NO_DEADLINE},
        err);
}
