/* `berth checkpoint`, `berth rollback` and `berth fork`. */
#include "cli/client/arguments.h"
#include "cli/client/lookup.h"
#include "cli/client/sandbox.h"
#include "cli/commands.h"

int command_checkpoint(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth checkpoint [OPTIONS] SANDBOX [LABEL]",
        "Takes a snapshot of memory and disk, and prints its id. A snapshot with a label is kept\n"
        "after its sandbox is deleted.",
        .min_operands = 1, .max_operands = 2};
    const char *const *operands = command_parse(invocation, &usage, NULL);
    json_auto_t *result = NULL;
    struct id sandbox;

    TRY(sandbox_resolve(operands[0], &sandbox, err));
    TRY(sandbox_run_action(sandbox.text, "checkpoint",
                           json_pack("{s:o}", "label", json_text(operands[1])), &result, err));
    puts(json_get_text(result, "snapshot_id"));
    return 0;
}

int command_rollback(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth rollback [OPTIONS] SANDBOX SNAPSHOT",
        "Returns a sandbox's memory and disk to a snapshot, which may be older or newer.\n"
        "Changes that are not in any snapshot are lost.",
        .min_operands = 2, .max_operands = 2};
    const char *const *operands = command_parse(invocation, &usage, NULL);
    struct id sandbox, snapshot;

    TRY(sandbox_resolve(operands[0], &sandbox, err));
    TRY(snapshot_resolve(operands[1], sandbox.text, &snapshot, err));
    return sandbox_run_action(sandbox.text, "rollback",
                              json_pack("{s:s}", "snapshot_name", snapshot.text), NULL, err);
}

int command_fork(struct invocation *invocation, struct error *err)
{
    const char *count = "1", *from = NULL;
    AUTO_LIST struct list metadata = {0};
    const struct usage usage = {"berth fork [OPTIONS] SANDBOX",
                                "Makes live copies of a sandbox, and prints their ids.",
                                .min_operands = 1, .max_operands = 1};
    const struct option_row options[] = {
        {"count", 'n', "N", "Number of copies; 1 by default", .value = &count},
        {"snapshot", 0, "SNAPSHOT", "Copy this snapshot instead of the current state",
         .value = &from},
        {"metadata", 'm', "KEY=VALUE", "Metadata that replaces the parent's; may be repeated",
         .values = &metadata},
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    json_auto_t *result = NULL;
    struct id sandbox, snapshot;

    TRY(sandbox_resolve(operands[0], &sandbox, err));
    if (from)
        TRY(snapshot_resolve(from, sandbox.text, &snapshot, err));
    TRY(sandbox_run_action(sandbox.text, "fork",
                           json_pack("{s:o,s:s*,s:o*}", "count", number_option("count", count),
                                     "snapshot_id", from ? snapshot.text : NULL, "metadata",
                                     metadata.count ? metadata_options(&metadata) : NULL),
                           &result, err));

    const json_t *ids = json_object_get(result, "sandbox_ids");
    for (size_t i = 0; i < json_array_size(ids); i++)
        puts(json_string_value(json_array_get(ids, i)));
    return 0;
}
