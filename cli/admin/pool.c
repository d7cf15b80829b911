/* `berth pool`: lists warm pools and sets their sizes. */
#include "cli/client/arguments.h"
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/table.h"
#include "cli/commands.h"

struct pool_options {
    const char *snapshot, *org, *vcpu, *memory, *disk, *minimum, *maximum;
};

static const struct column columns[] = {
    {"TEMPLATE", "template"},
    {"SNAPSHOT", "snapshot_id"},
    {"VCPU", "resources.vcpu"},
    {"MEMORY", "resources.memory_mib"},
    {"DISK", "resources.disk_mib"},
    {"MIN", "minimum"},
    {"MAX", "maximum"},
    {"READY", "ready"},
    {0},
};

static int set_pool(const char *template, const struct pool_options *pool, struct error *err)
{
    struct id snapshot = id_copy(pool->snapshot);

    if (!template == !pool->snapshot)
        usage_error("give either a template or --snapshot");
    /*
     * Another organization's snapshots cannot be listed, so they must be given by their whole id.
     */
    if (pool->snapshot && !pool->org)
        TRY(snapshot_resolve(pool->snapshot, NULL, &snapshot, err));
    return client_call(
        (struct api_request){"PUT", "/pools",
                             json_pack("{s:o,s:s*,s:o,s:o,s:o,s:o}", "template",
                                       json_text(template), "snapshot_id",
                                       template ? NULL : snapshot.text, "org", json_text(pool->org),
                                       "minimum", number_option("min", pool->minimum), "maximum",
                                       number_option("max", pool->maximum), "resources",
                                       resource_options(pool->vcpu, pool->memory, pool->disk))},
        err);
}

int command_pool(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth pool [ls] | set [TEMPLATE] [OPTIONS] | rm [TEMPLATE] [OPTIONS]",
        "Keeps warm VMs of a template or snapshot ready, so that a create takes milliseconds.\n"
        "Each size has its own pool, which grows from --min towards --max with recent demand.",
        .max_operands = 2, .verbs = TEXTS("ls", "set", "rm")};
    struct pool_options pool = {0};
    bool as_json = false;
    const struct option_row options[] = {
        {"min", 0, "N", "Minimum number of warm VMs; 1 by default", .value = &pool.minimum,
         .verbs = TEXTS("set")},
        {"max", 0, "N", "Maximum number of warm VMs; --min by default", .value = &pool.maximum,
         .verbs = TEXTS("set")},
        {"snapshot", 0, "SNAPSHOT", "Use a snapshot instead of a template", .value = &pool.snapshot,
         .verbs = TEXTS("set", "rm")},
        {"vcpu", 0, "N", "Virtual CPUs", .value = &pool.vcpu, .verbs = TEXTS("set", "rm")},
        {"memory", 0, "MIB", "Memory, in MiB", .value = &pool.memory, .verbs = TEXTS("set", "rm")},
        {"disk", 0, "MIB", "Disk, in MiB", .value = &pool.disk, .verbs = TEXTS("set", "rm")},
        {"org", 0, "ORG", "The organization that owns the template or snapshot; yours by default",
         .value = &pool.org, .verbs = TEXTS("set", "rm")},
        JSON_OPTION_FOR(as_json, "ls"),
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);

    if (!operands[0] || operands_match(operands, "ls", 1))
        return table_list("/pools", columns, as_json, err);
    if (text_equal(operands[0], "rm"))
        pool.minimum = pool.maximum = "0";
    else if (!text_equal(operands[0], "set"))
        usage_error("wrong number of arguments; usage: %s", usage.synopsis);
    pool.minimum = pool.minimum ?: "1";
    return set_pool(operands[1], &pool, err);
}
