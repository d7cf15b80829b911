/* `berth create`, `ls`, `inspect` and `rm`. */
#include <string.h>

#include "cli/client/arguments.h"
#include "cli/client/client.h"
#include "cli/client/env_file.h"
#include "cli/client/lookup.h"
#include "cli/client/profile.h"
#include "cli/client/progress.h"
#include "cli/client/sandbox.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/repo/create.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "schemas/lifecycle.h"

int command_create(struct invocation *invocation, struct error *err)
{
    static struct create_options create;
    AUTO_LIST struct list env_files = {0};
    const char *repo = NULL;
    const struct usage usage = {"berth create [OPTIONS]",
                                "Creates a sandbox, and prints its id once it is running."};
    const struct option_row options[] = {CREATE_OPTIONS(create),
                                         REPO_OPTION(repo),
                                         ENV_OPTION(create.env),
                                         ENV_FILE_OPTION(env_files),
                                         {0}};
    struct id id;

    command_parse(invocation, &usage, options);
    TRY(env_files_prepend(&env_files, &create.env, err));
    if (repo)
        client_catch_signals();
    TRY(repo_create_sandbox(&create, repo, &id, err));
    puts(id.text);
    return 0;
}

/* A sandbox that is waiting for space or for a download still shows as running. */
static void warn_of_waits(const json_t *sandboxes)
{
    const json_t *sandbox;
    size_t index;

    fflush(stdout);
    json_array_foreach (sandboxes, index, sandbox) {
        const json_t *ready = json_array_get(json_object_get(sandbox, "conditions"), 0);
        AUTO_FREE char *message = text_printable(json_get_text(ready, "message") ?: "");

        if (text_is_one_of(json_get_text(ready, "reason") ?: "",
                           TEXTS("out_of_space", "waiting_for_storage")))
            fprintf(stderr, "berth: %s: %s\n", json_get_text(sandbox, "id"), message);
    }
}

/* Every other command takes --state as a stack's directory, so this one takes both meanings. */
static void add_state_filter(struct buffer *path, const struct list *values)
{
    const char *separator = "&state=";

    for (size_t i = 0; i < values->count; i++) {
        const char *value = values->items[i];
        AUTO_FREE char *escaped = client_escape(value);

        if (!*value || strchr(value, '/') ||
            (sandbox_state_parse(value) == STATE_NONE && file_exists(value))) {
            setting_override(SETTING_STATE, value);
            profile_read_flags();
        } else {
            buffer_printf(path, "%s%s", separator, escaped);
            separator = ",";
        }
    }
}

static void add_metadata_filter(struct buffer *path, const struct list *pairs)
{
    json_auto_t *wanted = metadata_options(pairs);
    const char *key;
    json_t *value;

    if (json_object_size(wanted) < pairs->count)
        usage_error("--metadata was given one key twice; a sandbox has one value for each");
    json_object_foreach (wanted, key, value) {
        AUTO_FREE char *escaped_key = client_escape(key);
        AUTO_FREE char *escaped_value = client_escape(json_string_value(value));

        buffer_printf(path, "&metadata.%s=%s", escaped_key, escaped_value);
    }
}

int command_ls(struct invocation *invocation, struct error *err)
{
    static const struct column columns[] = {
        {"ID", "id"},
        {"STATE", "state"},
        {"TEMPLATE", "template"},
        {"VCPU", "resources.vcpu"},
        {"MEMORY", "resources.memory_mib"},
        {"CREATED", "created_at"},
        {"NAME", "name"},
        {0},
    };
    json_auto_t *sandboxes = NULL;
    AUTO_LIST struct list states = {0};
    AUTO_LIST struct list metadata = {0};
    AUTO_BUFFER struct buffer query = {0};
    bool as_json = false, quiet = false;
    const struct usage usage = {"berth ls [OPTIONS]", "Lists sandboxes, newest first."};
    const struct option_row options[] = {
        {"state", 's', "STATE,...",
         "Only those in one of these states. A path selects a stack instead", .values = &states,
         .synonym = "filter"},
        {"metadata", 'm', "KEY=VALUE", "Only those with this metadata; may be repeated",
         .values = &metadata, .synonym = "label"},
        QUIET_OPTION(quiet),
        JSON_OPTION(as_json),
        {0},
    };

    command_parse(invocation, &usage, options);
    table_check_format(quiet, as_json);
    add_state_filter(&query, &states);
    add_metadata_filter(&query, &metadata);
    TRY(client_list(query.length ? API_PATH("/sandboxes?%s", query.data + 1) : "/sandboxes",
                    &sandboxes, err));
    if (quiet)
        table_print_ids(columns, sandboxes);
    else
        table_print(columns, sandboxes, as_json);
    if (!as_json)
        warn_of_waits(sandboxes);
    return 0;
}

static int fetch_sandbox(const char *id, json_t **view, struct error *err)
{
    json_t *policy = json_null();

    TRY(client_call((struct api_request){"GET", API_PATH("/sandboxes/%s", id), .reply = view},
                    err));

    int result = client_call(
        (struct api_request){"GET", API_PATH("/sandboxes/%s/network-policy", id), .reply = &policy},
        err);
    json_object_set_new(*view, "network_policy", policy);
    return result == -ENOENT ? 0 : result;
}

static int fetch_sandbox_or_snapshot(const char *reference, json_t **view, struct error *err)
{
    struct id id;
    int result = sandbox_resolve(reference, &id, err);

    if (result != -ENOENT)
        return result < 0 ? result : fetch_sandbox(id.text, view, err);
    result = snapshot_resolve(reference, NULL, &id, err);
    if (result == -ENOENT)
        return fail(err, ENOENT,
                    "there is no sandbox or snapshot '%s'; see berth ls and berth snapshots",
                    reference);
    TRY(result);
    return client_call(
        (struct api_request){"GET", API_PATH("/snapshots/%s", id.text), .reply = view}, err);
}

static int inspect_one(const struct invocation *invocation UNUSED, const char *reference,
                       struct error *err)
{
    json_auto_t *view = NULL;

    TRY(fetch_sandbox_or_snapshot(reference, &view, err));
    print_json(view);
    return 0;
}

int command_inspect(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth inspect [OPTIONS] SANDBOX|SNAPSHOT...",
        "Prints a JSON object for each sandbox or snapshot. A sandbox's has its network policy.",
        .min_operands = 1, .max_operands = UNLIMITED_OPERANDS};
    const char *const *references = command_parse(invocation, &usage, NULL);
    const struct profile *profile;

    TRY(profile_load(&profile, err));
    command_run_on_each(invocation, references, inspect_one);
    return 0;
}

static int delete_one(const struct invocation *invocation UNUSED, const char *reference,
                      struct error *err)
{
    struct id id;

    TRY(sandbox_resolve(reference, &id, err));
    return sandbox_delete(id.text, err);
}

int command_rm(struct invocation *invocation, struct error *err UNUSED)
{
    const struct usage usage = {"berth rm [OPTIONS] SANDBOX...",
                                "Deletes sandboxes and their disks.", .min_operands = 1,
                                .max_operands = UNLIMITED_OPERANDS};
    const char *const *references = command_parse(invocation, &usage, NULL);
    SHOW_PROGRESS("Deleting");

    command_run_on_each(invocation, references, delete_one);
    return 0;
}
