#include "cli/network/egress.h"

#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/network/secret.h"
#include "common/network/policy_shorthand.h"
#include "lib/service/settings.h"

int sandbox_add_network_policy(const struct create_options *create, json_t *request,
                               struct error *err)
{
    json_auto_t *secrets = json_array();

    for (size_t i = 0; i < create->secrets.count; i++) {
        json_t *secret = NULL;

        TRY(secret_find(create->secrets.items[i], &secret, err));
        json_array_append_new(secrets, secret);
    }
    if (policy_shorthand_apply(list_array(&create->allow), secrets, request, err) < 0)
        usage_error("--allow %s", err->message);
    return 0;
}

int command_egress(int argc, char **argv, struct error *err)
{
    static const struct column columns[] = {
        {"TIME", "time"},
        {"VERDICT", "verdict"},
        {"PROTOCOL", "protocol"},
        {"HOST", "host"},
        {"PORT", "port"},
        {"SENT", "bytes_sent"},
        {"RECEIVED", "bytes_received"},
        {"RULE", "rule"},
        {"ERROR", "error"},
        {0},
    };
    const struct usage usage = {"berth egress [OPTIONS] SANDBOX",
                                "Lists what a sandbox has tried to reach, and what was decided.", 1,
                                1};
    bool as_json = false;
    const struct option_row options[] = {JSON_OPTION(as_json), {0}};
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    struct id id;

    TRY(sandbox_resolve(operands[0], &id, err));
    return table_list(API_PATH("/sandboxes/%s/egress", id.text), columns, as_json, err);
}
