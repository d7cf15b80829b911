/* `berth pool`. */
#include "cli/client/sandbox.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/snapshots/manage.h"
#include "lib/service/settings.h"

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
        usage_error("name either a template or, with --snapshot, a snapshot");
    /* Only one's own snapshots can be looked up by a label or a part of an id. */
    if (pool->snapshot && !pool->org)
        TRY(snapshot_resolve(pool->snapshot, NULL, &snapshot, err));
    return client_call(
        (struct api_request){"PUT", "/pools",
                             json_pack("{s:o,s:s*,s:o,s:o,s:o,s:{s:o,s:o,s:o}}", "template",
                                       json_text(template), "snapshot_id",
                                       template ? NULL : snapshot.text, "org", json_text(pool->org),
                                       "minimum", number_option("min", pool->minimum), "maximum",
                                       number_option("max", pool->maximum), "resources", "vcpu",
                                       number_option("vcpu", pool->vcpu), "memory_mib",
                                       number_option("memory", pool->memory), "disk_mib",
                                       number_option("disk", pool->disk))},
        err);
}

int command_pool(int argc, char **argv, struct error *err)
{
    const struct usage usage = {
        "berth pool [ls] | set [TEMPLATE] [OPTIONS] | rm [TEMPLATE] [OPTIONS]",
        "Keeps VMs of a template or snapshot ready, so that a create takes milliseconds. Each "
        "size\n"
        "has a pool of its own, which grows from --min towards --max with recent demand.",
        0, 2};
    struct pool_options pool = {0};
    bool as_json = false;
    const struct option_row options[] = {
        {"min", 0, "N", "VMs to keep ready always; 1 by default", .value = &pool.minimum},
        {"max", 0, "N", "VMs to keep ready at most; --min by default", .value = &pool.maximum},
        {"snapshot", 0, "SNAPSHOT", "In place of a template", .value = &pool.snapshot},
        {"vcpu", 0, "N", "Virtual CPUs", .value = &pool.vcpu},
        {"memory", 0, "MIB", "Memory, in MiB", .value = &pool.memory},
        {"disk", 0, "MIB", "Disk, in MiB", .value = &pool.disk},
        {"org", 0, "ORG", "Whose template or snapshot it is; yours by default", .value = &pool.org},
        JSON_OPTION(as_json),
        {0},
    };
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);

    if (!operands[0] || (text_equal(operands[0], "ls") && !operands[1]))
        return table_list("/pools", columns, as_json, err);
    if (text_equal(operands[0], "rm"))
        pool.minimum = pool.maximum = "0";
    else if (!text_equal(operands[0], "set"))
        usage_error("the forms are: %s", usage.synopsis);
    pool.minimum = pool.minimum ?: "1";
    return set_pool(operands[1], &pool, err);
}
