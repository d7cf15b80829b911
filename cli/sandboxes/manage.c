/* `berth create`, `berth ls` and `berth rm`. */
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/sandbox.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/repo/create.h"

int command_create(struct invocation *invocation, struct error *err)
{
    static struct create_options create;
    const char *repo = NULL;
    const struct usage usage = {"berth create [OPTIONS]",
                                "Creates a sandbox, and prints its id once it is running."};
    const struct option_row options[] = {
        CREATE_OPTIONS(create), REPO_OPTION(repo), ENV_OPTION(create.env), {0}};
    struct id id;

    command_parse(invocation, &usage, options);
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
    bool as_json = false;
    const struct usage usage = {"berth ls [OPTIONS]", "Lists sandboxes, newest first."};
    const struct option_row options[] = {JSON_OPTION(as_json), {0}};

    command_parse(invocation, &usage, options);
    TRY(client_list("/sandboxes", &sandboxes, err));
    table_print(columns, sandboxes, as_json);
    if (!as_json)
        warn_of_waits(sandboxes);
    return 0;
}

int command_rm(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {"berth rm [OPTIONS] SANDBOX...",
                                "Deletes sandboxes and their disks.", .min_operands = 1,
                                .max_operands = UNLIMITED_OPERANDS};
    const char *const *references = command_parse(invocation, &usage, NULL);
    int result = 0;

    for (; *references; references++) {
        struct error failure;
        struct id id;

        if (sandbox_resolve(*references, &id, &failure) == 0 &&
            sandbox_delete(id.text, &failure) == 0)
            continue;
        result = fail(err, failure.code, "%s%s%s", result < 0 ? err->message : "",
                      result < 0 ? "\n" : "", failure.message);
    }
    return result;
}
