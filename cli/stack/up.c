/* `berth up`: checks the host, prepares the state directory, and starts the local stack. */
#include <string.h>
#include <sys/stat.h>

#include "cli/client/profile.h"
#include "cli/cluster/keys.h"
#include "cli/commands.h"
#include "cli/stack/control.h"
#include "cli/stack/objects_location.h"
#include "cli/supervisor/host.h"
#include "cli/supervisor/images.h"
#include "cli/supervisor/join.h"
#include "cli/supervisor/state_directory.h"
#include "common/network/proxy.h"
#include "lib/net/ca_bundle.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"

/* Writes the client file, and points this process at the new stack, whatever BERTH_URL says. */
static int write_profile(struct error *err)
{
    static char url[128];
    AUTO_FREE char *secrets = state_path(STATE_SECRETS);
    const char *host = setting_text(SETTING_LISTEN);
    struct profile profile = {url, .state = setting_text(SETTING_STATE)};

    if (text_equal(host, "0.0.0.0") || text_equal(host, "::"))
        host = "127.0.0.1";
    FORMAT(url, strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host,
           setting_text(SETTING_PORT));
    TRY(keys_load_secret(secrets, OPERATOR_KEY_FILE, &profile.token, err));
    setting_override(SETTING_URL, url);
    setting_override(SETTING_TOKEN, profile.token);
    return profile_save(&profile, err);
}

static int prepare_stack(struct error *err)
{
    AUTO_FREE char *invite_settings = state_path(STATE_SECRETS "/" INVITE_SETTINGS_FILE);

    /*
     * Settings are not saved between runs. Without these, the cluster's nodes and snapshots would
     * be unreachable.
     */
    if (file_exists(invite_settings) && !setting_given(SETTING_ADVERTISE))
        return fail(err, EINVAL,
                    "this stack is the control plane of a cluster, so give --advertise and "
                    "--objects as before; or remove %s to run it alone",
                    invite_settings);
    if (setting_given(SETTING_ADVERTISE))
        TRY(keys_check_shared_settings(err));
    TRY(ca_bundle_inline(SETTING_S3_CA, err));
    TRY(host_require_port(err));
    TRY(state_create(err));
    TRY(objects_location_check(err));
    TRY(images_prepare(true, err));
    return write_profile(err);
}

/* A node that joins a cluster makes no template, because it fetches them from object storage. */
static int prepare_node(const char *invitation, struct error *err)
{
    TRY(state_create(err));
    TRY(join_load_invitation(invitation, err));
    TRY(ca_bundle_inline(SETTING_S3_CA, err));
    return images_prepare(false, err);
}

/* The gateway would refuse them too, but only in the log of a stack that then fails to start. */
static int check_proxy_settings(struct error *err)
{
    AUTO(proxy_settings_done) struct proxy_settings settings = {0};

    return proxy_settings_read(&settings, err);
}

int command_up(struct invocation *invocation, struct error *err)
{
    bool detach = false;
    const char *invitation = NULL;
    const struct usage usage = {
        "sudo berth up [OPTIONS]",
        "Starts PostgreSQL, NATS and all of Berth's services, and shows their log until it is\n"
        "interrupted."};
    const struct option_row options[] = {
        {"detach", 'd', .flag = &detach,
         .help = "Leave the stack running, and return once sandboxes can be created"},
        {"join", 0, "FILE",
         "Run only a node, which joins a cluster; FILE is from berth cluster invite",
         .value = &invitation},
        {0},
    };

    settings_parse(PROGRAM_UP, &usage, options, invocation->argc, invocation->argv);
    TRY(check_proxy_settings(err));
    TRY(host_require_root("up", err));
    umask(022);
    for (const struct prerequisite *prerequisite = prerequisites; prerequisite->name;
         prerequisite++)
        if (!prerequisite->for_control_plane || !(invitation || stack_has_joined()))
            TRY(prerequisite->check(err));
    if (state_find(err) == 0 && state_supervisor_pid()) {
        stack_wake_sandboxes(); /* in case a `berth down` was interrupted */
        printf("Berth is up already in %s. To change its settings, run sudo berth down first.\n",
               setting_text(SETTING_STATE));
        return 0;
    }
    TRY(invitation || stack_has_joined() ? prepare_node(invitation, err) : prepare_stack(err));
    return stack_start(detach, err);
}
