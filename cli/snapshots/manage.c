#include "cli/snapshots/manage.h"

#include "cli/client/sandbox.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/service/settings.h"

int snapshot_resolve(const char *reference, const char *sandbox_id, struct id *id,
                     struct error *err)
{
    json_auto_t *snapshots = NULL;
    json_t *snapshot;
    size_t index;
    int matches = 0;

    *id = id_copy(reference);
    if (id_is_valid(reference, "snap_"))
        return 0;
    TRY(client_list("/snapshots", &snapshots, err));
    json_array_foreach (snapshots, index, snapshot) {
        bool labelled = text_equal(json_get_text(snapshot, "label"), reference);

        if (!text_equal(json_get_text(snapshot, "state"), "ready") ||
            !(labelled || is_id_abbreviation(reference, json_get_text(snapshot, "id"))))
            continue;
        *id = id_copy(json_get_text(snapshot, "id"));
        if (labelled && text_equal(json_get_text(snapshot, "sandbox_id"), sandbox_id))
            return 0;
        matches++;
    }
    if (matches > 1)
        return fail(err, EINVAL,
                    "'%s' could be any of %d snapshots; give an id from berth snapshots", reference,
                    matches);
    return matches ? 0
                   : fail(err, ENOENT, "there is no snapshot '%s'; see berth snapshots", reference);
}

int command_snapshots(int argc, char **argv, struct error *err)
{
    static const struct column columns[] = {
        {"ID", "id"},           {"SANDBOX", "sandbox_id"},  {"STATE", "state"},
        {"DURABLE", "durable"}, {"STORED", "stored_bytes"}, {"CREATED", "created_at"},
        {"ORIGIN", "origin"},   {"LABEL", "label"},         {0},
    };
    bool as_json = false;
    const struct usage usage = {"berth snapshots [OPTIONS] [SANDBOX]",
                                "Lists snapshots, newest first.", 0, 1};
    const struct option_row options[] = {JSON_OPTION(as_json), {0}};
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    struct id id;

    if (operands[0])
        TRY(sandbox_resolve(operands[0], &id, err));
    return table_list(operands[0] ? API_PATH("/sandboxes/%s/snapshots", id.text) : "/snapshots",
                      columns, as_json, err);
}

int command_forget(int argc, char **argv, struct error *err)
{
    const struct usage usage = {"berth forget [OPTIONS] SNAPSHOT...",
                                "Deletes snapshots, which harms no sandbox and no other snapshot.",
                                1, UNLIMITED_OPERANDS};
    struct id id;

    for (const char *const *reference = settings_parse(PROGRAM_CLIENT, &usage, NULL, argc, argv);
         *reference; reference++) {
        TRY(snapshot_resolve(*reference, NULL, &id, err));
        TRY(client_call((struct api_request){"DELETE", API_PATH("/snapshots/%s", id.text)}, err));
    }
    return 0;
}
