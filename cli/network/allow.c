/* `berth allow` and `berth deny`: change which hosts an existing sandbox may reach. */
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/network.h"
#include "cli/commands.h"
#include "common/network/policy_edit.h"

#define HOSTS_HELP \
    "A HOST is a name, *.name, an address or a range, each with an optional :PORT, or @LIST, or\n" \
    "all. The change is in force when the command returns."

/* Says which narrower denials stay in force, as the user may think that they have been lifted. */
static int report_remaining_denials(const char *id, const struct list *hosts, struct error *err)
{
    AUTO_OWNING_LIST struct list denied = {0};
    json_auto_t *policy = NULL;
    int result = client_call(
        (struct api_request){"GET", API_PATH("/sandboxes/%s/network-policy", id), .reply = &policy},
        err);

    if (result < 0)
        return result == -ENOENT ? 0 : result;
    policy_list_denials_within(policy, list_array(hosts), &denied);
    for (size_t i = 0; i < denied.count; i++)
        fprintf(stderr, "berth: %s stays denied until you allow it by itself\n",
                (char *)denied.items[i]);
    return 0;
}

static int edit_policy(struct invocation *invocation, const struct usage *usage, const char *action,
                       struct error *err)
{
    const char *const *operands = command_parse(invocation, usage, NULL);
    AUTO_OWNING_LIST struct list hosts = {0};
    struct id id;

    TRY(hosts_resolve(operands + 1, "", &hosts, err));
    TRY(sandbox_resolve(operands[0], &id, err));
    TRY(sandbox_edit_policy(id.text, action, &hosts, err));
    return text_equal(action, EDIT_ALLOW) ? report_remaining_denials(id.text, &hosts, err) : 0;
}

int command_allow(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {"berth allow [OPTIONS] SANDBOX HOST...",
                                "Lets a sandbox reach more hosts.\n" HOSTS_HELP, .min_operands = 2,
                                .max_operands = UNLIMITED_OPERANDS};

    return edit_policy(invocation, &usage, EDIT_ALLOW, err);
}

int command_deny(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth deny [OPTIONS] SANDBOX HOST...",
        "Stops a sandbox from reaching hosts, and resets its connections to them.\n" HOSTS_HELP,
        .min_operands = 2, .max_operands = UNLIMITED_OPERANDS};

    return edit_policy(invocation, &usage, EDIT_DENY, err);
}
