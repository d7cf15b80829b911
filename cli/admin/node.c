/* `berth node`: lists nodes, and takes them in and out of service. It needs an operator's key. */
#include "cli/client/node.h"
#include "cli/client/client.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/text.h"

int command_node(struct invocation *invocation, struct error *err)
{
    static const struct column columns[] = {
        {"NAME", "id"},
        {"STATE", "state"},
        {"SANDBOXES", "sandboxes"},
        {"WARM", "warm_vms"},
        {"VCPUS", "used.vcpu"},
        {"OF", "capacity.vcpu"},
        {"MIB", "used.memory_mib"},
        {"OF", "capacity.memory_mib"},
        {"RUNTIME", "runtime"},
        {"ACCELERATOR", "accelerator"},
        {"FAULT", "fault"},
        {0},
    };
    const struct usage usage = {
        "berth node ls | drain NAME | close NAME | open NAME | rm NAME",
        "Manages nodes. drain moves a node's sandboxes to other nodes with their processes "
        "intact,\n"
        "and close only suspends them. After either, the node gets no new sandboxes until open.\n"
        "rm removes the record of a node that will not come back.",
        .min_operands = 1, .max_operands = 2, .verbs = TEXTS("ls", "drain", "close", "open", "rm")};
    bool as_json = false;
    const struct option_row options[] = {JSON_OPTION_FOR(as_json, "ls"), {0}};
    const char *const *operands = command_parse(invocation, &usage, options);

    if (operands_match(operands, "ls", 1))
        return table_list("/nodes", columns, as_json, err);
    if (operands_match(operands, "rm", 2))
        return client_call_on("DELETE", "/nodes", operands[1], NULL, err);

    enum node_action action = enum_parse(&node_action_enum, operands[0]);
    if (action != NODE_ACTION_NONE && operands[1])
        return node_run_action(operands[1], action, err);
    usage_error("wrong number of arguments; usage: %s", usage.synopsis);
}
