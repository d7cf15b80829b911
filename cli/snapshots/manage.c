/* `berth snapshots` and `berth forget`: list and delete snapshots. */
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/progress.h"
#include "cli/client/table.h"
#include "cli/commands.h"

int command_snapshots(struct invocation *invocation, struct error *err)
{
    static const struct column columns[] = {
        {"ID", "id"},
        {"SANDBOX", "sandbox_id"},
        {"STATE", "state"},
        {"DURABLE", "durable"},
        {"STORED", "stored_bytes", .is_size = true},
        {"CREATED", "created_at"},
        {"ORIGIN", "origin"},
        {"LABEL", "label"},
        {0},
    };
    bool as_json = false, quiet = false;
    const struct usage usage = {"berth snapshots [OPTIONS] [SANDBOX]",
                                "Lists snapshots, newest first.", .max_operands = 1};
    const struct option_row options[] = {QUIET_OPTION(quiet), JSON_OPTION(as_json), {0}};
    const char *const *operands = command_parse(invocation, &usage, options);
    json_auto_t *snapshots = NULL;
    struct id id;

    table_check_format(quiet, as_json);
    if (operands[0])
        TRY(sandbox_resolve(operands[0], &id, err));
    TRY(client_list(operands[0] ? API_PATH("/sandboxes/%s/snapshots", id.text) : "/snapshots",
                    &snapshots, err));
    if (quiet)
        table_print_ids(columns, snapshots);
    else
        table_print(columns, snapshots, as_json);
    return 0;
}

static int forget_one(const struct invocation *invocation UNUSED, const char *reference,
                      struct error *err)
{
    struct id id;

    TRY(snapshot_resolve(reference, NULL, &id, err));
    return client_call((struct api_request){"DELETE", API_PATH("/snapshots/%s", id.text)}, err);
}

int command_forget(struct invocation *invocation, struct error *err UNUSED)
{
    const struct usage usage = {
        "berth forget [OPTIONS] SNAPSHOT...",
        "Deletes snapshots. Sandboxes and other snapshots are not affected.", .min_operands = 1,
        .max_operands = UNLIMITED_OPERANDS};
    const char *const *references = command_parse(invocation, &usage, NULL);
    SHOW_PROGRESS("Deleting");

    command_run_on_each(invocation, references, forget_one);
    return 0;
}
