/* `berth diff`: compares the files of two snapshots or sandboxes. */
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/profile.h"
#include "cli/client/progress.h"
#include "cli/client/sandbox.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/files/patch.h"
#include "lib/alloc.h"

/* What one operand names. Only snapshots can be compared, so a sandbox is given a checkpoint. */
struct side {
    struct id sandbox; /* empty if the operand is a snapshot */
    struct id snapshot;
    bool is_temporary;
};

static void side_done(struct side *side)
{
    struct error err;

    if (side->is_temporary &&
        client_call((struct api_request){"DELETE", API_PATH("/snapshots/%s", side->snapshot.text)},
                    &err) < 0)
        fprintf(stderr, "berth: the temporary checkpoint %s was not deleted: %s\n",
                side->snapshot.text, err.message);
}

/* A label is preferred to a name. `other` is the sandbox whose labels come first, or "". */
static int resolve_side(const char *reference, const char *other, struct side *side,
                        struct error *err)
{
    int result = snapshot_resolve(reference, *other ? other : NULL, &side->snapshot, err);

    if (result != -ENOENT)
        return result;
    result = sandbox_resolve(reference, &side->sandbox, err);
    if (result == -ENOENT)
        return fail(err, ENOENT,
                    "there is no snapshot or sandbox '%s'; see berth snapshots and berth ls",
                    reference);
    return result;
}

static int find_owner(const struct side *from, struct side *to, struct error *err)
{
    json_auto_t *snapshot = NULL;

    if (*from->sandbox.text)
        usage_error(
            "give a snapshot to compare the sandbox with, as in berth diff SNAPSHOT SANDBOX");
    TRY(client_call((struct api_request){"GET", API_PATH("/snapshots/%s", from->snapshot.text),
                                         .reply = &snapshot},
                    err));
    to->sandbox = id_copy(json_get_text(snapshot, "sandbox_id"));
    return *to->sandbox.text ? 0
                             : fail(err, ENOENT, "the snapshot has no sandbox; give TO as well");
}

/* A sandbox that has no VM gives the snapshot that it has already, which must not be deleted. */
static int take_checkpoint(struct side *side, struct error *err)
{
    json_auto_t *known = NULL;
    json_auto_t *result = NULL;

    if (!*side->sandbox.text)
        return 0;
    client_catch_signals();
    TRY(client_list("/snapshots", &known, err));
    TRY(sandbox_run_action(side->sandbox.text, "checkpoint", json_pack("{s:b}", "rolling", true),
                           &result, err));
    side->snapshot = id_copy(json_get_text(result, "snapshot_id"));
    side->is_temporary = true;
    for (size_t i = 0; i < json_array_size(known); i++)
        if (text_equal(json_get_text(json_array_get(known, i), "id"), side->snapshot.text))
            side->is_temporary = false;
    return 0;
}

static char letter_for_change(const char *change)
{
    if (text_equal(change, "added"))
        return 'A';
    return text_equal(change, "removed") ? 'D' : 'M';
}

static int print_change(const json_t *item, const struct side *from, const struct side *to,
                        bool as_patch, struct error *err)
{
    AUTO_FREE char *raw = client_get_path(item);
    AUTO_FREE char *path = text_printable(raw);
    char letter = letter_for_change(json_get_text(item, "change"));

    if (client_caught_signal)
        return fail(err, EINTR, "interrupted");
    if (as_patch)
        return patch_print(raw, letter == 'A' ? NULL : from->snapshot.text,
                           letter == 'D' ? NULL : to->snapshot.text, err);
    printf("%c\t%s\n", letter, path);
    return 0;
}

int command_diff(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth diff [OPTIONS] FROM [TO [PATH]]",
        "Lists the files that were added (A), deleted (D) or modified (M). FROM and TO are "
        "snapshots,\n"
        "or sandboxes as they are now. By default TO is the sandbox that took the snapshot FROM.",
        .min_operands = 1, .max_operands = 3};
    bool as_json = false, as_patch = false;
    const struct option_row options[] = {
        {"patch", 'p', .flag = &as_patch, .help = "Show the changed lines, as git does"},
        JSON_OPTION(as_json),
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    AUTO_FREE char *path = client_escape(operands[1] && operands[2] ? operands[2] : "/");
    AUTO(side_done) struct side from = {0};
    AUTO(side_done) struct side to = {0};
    json_auto_t *changes = NULL;
    const struct profile *profile;
    int result = 0;

    if (as_json && as_patch)
        usage_error("give either --patch or --json");
    TRY(profile_load(&profile, err));
    if (operands[1])
        TRY(resolve_side(operands[1], "", &to, err));
    TRY(resolve_side(operands[0], to.sandbox.text, &from, err));
    if (!operands[1])
        TRY(find_owner(&from, &to, err));
    TRY(take_checkpoint(&from, err));
    TRY(take_checkpoint(&to, err));
    TRY(client_list(
        API_PATH("/snapshots/%s/diff?to=%s&path=%s", from.snapshot.text, to.snapshot.text, path),
        &changes, err));
    if (as_json) {
        print_json(changes);
        return 0;
    }

    SHOW_PROGRESS_OF_OUTPUT("Comparing");
    for (size_t i = 0; i < json_array_size(changes) && result == 0; i++)
        result = print_change(json_array_get(changes, i), &from, &to, as_patch, err);
    return result == -EPIPE ? 0 : result;
}
