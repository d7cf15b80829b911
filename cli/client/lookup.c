#include "cli/client/lookup.h"

#include <string.h>

#include "cli/client/client.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/spelling.h"

#define MIN_ABBREVIATION_LENGTH 4

/*
 * Returns whether `part` is the start or the end of `id`, and long enough to stand for it. What all
 * ids of a kind start with, such as "snap", stands for none of them.
 */
static bool is_id_abbreviation(const char *part, const char *id)
{
    size_t length = strlen(part), prefix_length = strcspn(id, "_") + 1;

    if (text_after(id, part))
        return length > prefix_length;
    return length >= MIN_ABBREVIATION_LENGTH && length <= strlen(id) &&
           text_equal(id + strlen(id) - length, part);
}

static int fail_for_missing_sandbox(const char *reference, const json_t *sandboxes,
                                    struct error *err)
{
    AUTO_LIST struct list names = {0};
    const json_t *sandbox;
    size_t index;

    json_array_foreach (sandboxes, index, sandbox)
        if (*(json_get_text(sandbox, "name") ?: ""))
            list_add(&names, json_get_text(sandbox, "name"));

    const char *meant = spelling_suggest(reference, list_array(&names));
    if (meant)
        return fail(err, ENOENT, "there is no sandbox '%s'; did you mean '%s'?", reference, meant);
    return fail(err, ENOENT, "there is no sandbox '%s'; see berth ls", reference);
}

int sandbox_resolve(const char *reference, struct id *id, struct error *err)
{
    json_auto_t *sandboxes = NULL;
    AUTO_BUFFER struct buffer namesakes = {0};
    int named = 0, abbreviated = 0;
    json_t *sandbox;
    size_t index;

    *id = id_copy(reference);
    if (id_is_valid(reference, "sbx_"))
        return 0;
    TRY(client_list("/sandboxes", &sandboxes, err));
    json_array_foreach (sandboxes, index, sandbox) {
        const char *candidate = json_get_text(sandbox, "id");

        if (*reference && text_equal(json_get_text(sandbox, "name"), reference)) {
            buffer_printf(&namesakes, "%s%s", named++ ? ", " : "", candidate);
            *id = id_copy(candidate);
        } else if (named == 0 && is_id_abbreviation(reference, candidate)) {
            abbreviated++;
            *id = id_copy(candidate);
        }
    }

    int matches = named > 0 ? named : abbreviated;
    if (matches == 0)
        return fail_for_missing_sandbox(reference, sandboxes, err);
    if (named > 1)
        return fail(err, EINVAL, "%d sandboxes are named '%s'; give one of their ids: %s", named,
                    reference, namesakes.data);
    if (matches > 1)
        return fail(err, EINVAL, "'%s' could be any of %d sandboxes; give an id from berth ls",
                    reference, matches);
    return 0;
}

bool snapshot_is_ready(const json_t *snapshot)
{
    return text_equal(json_get_text(snapshot, "state"), "ready");
}

/* `snapshots` is newest first. Returns how many match, and gives the id of one of them. */
static int match_snapshots(const json_t *snapshots, const char *reference, const char *sandbox_id,
                           struct id *id)
{
    const json_t *snapshot;
    size_t index;
    int matches = 0;

    json_array_foreach (snapshots, index, snapshot) {
        bool labelled = text_equal(json_get_text(snapshot, "label"), reference);

        if (!snapshot_is_ready(snapshot) ||
            !(labelled || is_id_abbreviation(reference, json_get_text(snapshot, "id"))))
            continue;
        *id = id_copy(json_get_text(snapshot, "id"));
        if (labelled && text_equal(json_get_text(snapshot, "sandbox_id"), sandbox_id))
            return 1;
        matches++;
    }
    return matches;
}

/* Resolves SANDBOX:LABEL, which never means another sandbox's snapshot. */
static int find_label_of_sandbox(const char *reference, struct id *id, struct error *err)
{
    AUTO_FREE char *name = xstrndup(reference, strcspn(reference, ":"));
    json_auto_t *snapshots = NULL;
    struct id sandbox;

    TRY(sandbox_resolve(name, &sandbox, err));
    TRY(client_list(API_PATH("/sandboxes/%s/snapshots", sandbox.text), &snapshots, err));
    return match_snapshots(snapshots, reference + strlen(name) + 1, sandbox.text, id) == 1
               ? 0
               : -ENOENT;
}

int snapshot_resolve(const char *reference, const char *sandbox_id, struct id *id,
                     struct error *err)
{
    json_auto_t *snapshots = NULL;

    *id = id_copy(reference);
    if (id_is_valid(reference, "snap_"))
        return 0;
    TRY(client_list("/snapshots", &snapshots, err));

    int matches = match_snapshots(snapshots, reference, sandbox_id, id);
    if (matches > 1)
        return fail(
            err, EINVAL,
            "'%s' could be any of %d snapshots; give SANDBOX:%s, or an id from berth snapshots",
            reference, matches, reference);
    if (matches == 1)
        return 0;

    int result = strchr(reference, ':') ? find_label_of_sandbox(reference, id, err) : -ENOENT;
    if (result == -ENOENT)
        return fail(err, ENOENT, "there is no snapshot '%s'; see berth snapshots", reference);
    return result;
}

int process_resolve(const char *reference, const char *sandbox_id, struct id *id, struct error *err)
{
    json_auto_t *processes = NULL;
    json_t *process;
    size_t index;
    int matches = 0;

    *id = id_copy(reference);
    if (id_is_valid(reference, "proc_"))
        return 0;
    TRY(client_list(API_PATH("/sandboxes/%s/processes", sandbox_id), &processes, err));
    json_array_foreach (processes, index, process) {
        const char *candidate = json_get_text(process, "process_id");
        bool is_pid = text_equal(reference, DECIMAL(json_get_integer(process, "pid")));

        /* The guest chooses these ids, and ours go into a path. */
        if (!id_is_valid(candidate, "proc_") ||
            !(is_pid || is_id_abbreviation(reference, candidate)))
            continue;
        *id = id_copy(candidate);
        if (is_pid)
            return 0;
        matches++;
    }
    if (matches > 1)
        return fail(err, EINVAL, "'%s' could be any of %d processes; give an id from berth ps",
                    reference, matches);
    if (matches == 0)
        return fail(
            err, ENOENT,
            "no running command is '%s'; see berth ps, or give the whole id of one that has ended",
            reference);
    return 0;
}

int secret_find(const char *name, json_t **secret, struct error *err)
{
    json_auto_t *secrets = NULL;

    TRY(client_list(SECRETS_PATH, &secrets, err));
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        if (text_equal(json_get_text(json_array_get(secrets, i), "name"), name)) {
            *secret = json_incref(json_array_get(secrets, i));
            return 0;
        }
    }
    return fail(err, ENOENT, "there is no secret %s; see berth secret --help", name);
}

bool template_is_not_made_yet(const char *reference)
{
    const char *name = template_built_in(reference);
    struct error err;

    return name && client_call((struct api_request){"GET", API_PATH("/templates/%s", name)},
                               &err) == -ENOENT;
}
