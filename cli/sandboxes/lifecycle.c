/* The commands that move a sandbox through its lifecycle. */
#include <string.h>

#include "cli/client/sandbox.h"
#include "cli/commands.h"
#include "cli/snapshots/manage.h"
#include "lib/alloc.h"
#include "lib/service/settings.h"

/* Takes `body`, which may be NULL. `result`, which may be too, gets the operation's. */
static int sandbox_run_action(const char *reference, const char *verb, json_t *body,
                              json_t **result, struct error *err)
{
    json_auto_t *owned = body;
    json_auto_t *operation = NULL;
    struct id id;

    TRY(sandbox_resolve(reference, &id, err));
    TRY(client_run_operation((struct api_request){"POST",
                                                  API_PATH("/sandboxes/%s:%s", id.text, verb),
                                                  TAKE(owned), .reply = &operation},
                             err));
    if (result)
        *result = json_incref(json_object_get(operation, "result"));
    return 0;
}

/* The command's name is the action's. One sandbox that fails does not spare the others. */
static int run_action_on_each(const char *summary, int argc, char **argv, struct error *err)
{
    const char *verb = argv[0];
    AUTO_FREE char *synopsis = xasprintf("berth %s [OPTIONS] SANDBOX...", verb);
    const struct usage usage = {synopsis, summary, 1, UNLIMITED_OPERANDS};
    AUTO_BUFFER struct buffer failures = {0};

    for (const char *const *reference = settings_parse(PROGRAM_CLIENT, &usage, NULL, argc, argv);
         *reference; reference++)
        if (sandbox_run_action(*reference, verb, NULL, NULL, err) < 0)
            buffer_printf(&failures, "%s%s: %s", failures.length ? "\n" : "", *reference,
                          err->message);
    return failures.length ? fail(err, err->code, "%s", failures.data) : 0;
}

int command_pause(int argc, char **argv, struct error *err)
{
    return run_action_on_each("Stops sandboxes' CPUs, and keeps their memory on the node.", argc,
                              argv, err);
}

int command_suspend(int argc, char **argv, struct error *err)
{
    return run_action_on_each("Stores sandboxes' memory and disks, and frees their VMs.", argc,
                              argv, err);
}

int command_wake(int argc, char **argv, struct error *err)
{
    return run_action_on_each("Lets paused or suspended sandboxes run on where they were.", argc,
                              argv, err);
}

int command_stop(int argc, char **argv, struct error *err)
{
    return run_action_on_each("Stores sandboxes' disks, and ends their processes and VMs.", argc,
                              argv, err);
}

int command_kill(int argc, char **argv, struct error *err)
{
    return run_action_on_each("Stops sandboxes, even if their guests do not flush their files.",
                              argc, argv, err);
}

int command_start(int argc, char **argv, struct error *err)
{
    return run_action_on_each(
        "Boots sandboxes from their disks. A suspended one loses its processes.", argc, argv, err);
}

int command_checkpoint(int argc, char **argv, struct error *err)
{
    const struct usage usage = {
        "berth checkpoint [OPTIONS] SANDBOX [LABEL]",
        "Takes a snapshot of memory and disk, and prints its id. One with a label outlives its "
        "sandbox.",
        1, 2};
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, NULL, argc, argv);
    json_auto_t *result = NULL;

    TRY(sandbox_run_action(operands[0], "checkpoint",
                           json_pack("{s:o}", "label", json_text(operands[1])), &result, err));
    puts(json_get_text(result, "snapshot_id"));
    return 0;
}

int command_rollback(int argc, char **argv, struct error *err)
{
    const struct usage usage = {"berth rollback [OPTIONS] SANDBOX SNAPSHOT",
                                "Sets memory and disk back, or forward, to a snapshot. What is in "
                                "no snapshot is lost.",
                                2, 2};
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, NULL, argc, argv);
    struct id sandbox, snapshot;

    TRY(sandbox_resolve(operands[0], &sandbox, err));
    TRY(snapshot_resolve(operands[1], sandbox.text, &snapshot, err));
    return sandbox_run_action(sandbox.text, "rollback",
                              json_pack("{s:s}", "snapshot_name", snapshot.text), NULL, err);
}

int command_fork(int argc, char **argv, struct error *err)
{
    const char *count = "1", *from = NULL;
    AUTO_LIST struct list metadata = {0};
    const struct usage usage = {"berth fork [OPTIONS] SANDBOX",
                                "Makes live copies of a sandbox, and prints their ids.", 1, 1};
    const struct option_row options[] = {
        {"count", 'n', "N", "How many; 1 by default", .value = &count},
        {"snapshot", 0, "SNAPSHOT", "Copy this snapshot, and not the present", .value = &from},
        {"metadata", 'm', "KEY=VALUE", "In place of the parent's; may be repeated",
         .values = &metadata},
        {0},
    };
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    json_auto_t *result = NULL;
    struct id sandbox, snapshot;

    TRY(sandbox_resolve(operands[0], &sandbox, err));
    if (from)
        TRY(snapshot_resolve(from, sandbox.text, &snapshot, err));
    TRY(sandbox_run_action(
        sandbox.text, "fork",
        json_pack("{s:o,s:s*,s:o*}", "count", number_option("count", count), "snapshot_id",
                  from ? snapshot.text : NULL, "metadata",
                  metadata.count ? pairs_to_object(&metadata, json_string) : NULL),
        &result, err));

    const json_t *ids = json_object_get(result, "sandbox_ids");
    for (size_t i = 0; i < json_array_size(ids); i++)
        puts(json_string_value(json_array_get(ids, i)));
    return 0;
}
