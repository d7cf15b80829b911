/* `berth egress`: lists the gateway's decisions on a sandbox's outbound connections. */
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/table.h"
#include "cli/commands.h"

int command_egress(struct invocation *invocation, struct error *err)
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
    const struct usage usage = {
        "berth egress [OPTIONS] SANDBOX",
        "Lists a sandbox's outbound connections, and whether each was allowed.", .min_operands = 1,
        .max_operands = 1};
    bool as_json = false;
    const struct option_row options[] = {JSON_OPTION(as_json), {0}};
    const char *const *operands = command_parse(invocation, &usage, options);
    struct id id;

    TRY(sandbox_resolve(operands[0], &id, err));
    return table_list(API_PATH("/sandboxes/%s/egress", id.text), columns, as_json, err);
}
