#include "cli/client/sandbox.h"

#include <string.h>

#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/network/egress.h"
#include "cli/snapshots/manage.h"
#include "cli/templates/pull.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/service/settings.h"

json_t *pairs_to_object(const struct list *pairs, json_t *(*encode)(const char *value))
{
    json_t *object = json_object();

    for (size_t i = 0; i < pairs->count; i++) {
        const char *pair = pairs->items[i];
        AUTO_FREE char *name = xstrndup(pair, strcspn(pair, "="));
        const char *value = text_after(pair + strlen(name), "=") ?: getenv(name);

        if (!value)
            usage_error("%s has no value; write %s=VALUE", name, name);
        if (json_object_set_new(object, name, encode(value)) < 0)
            usage_error("%s and its value must be UTF-8", name);
    }
    return object;
}

json_t *number_option(const char *option, const char *text)
{
    int64_t number = 0;

    if (text && !text_to_integer(text, 0, INT32_MAX, &number))
        usage_error("--%s must be a whole number, not '%s'", option, text);
    return text ? json_integer(number) : json_null();
}

int sandbox_create(const struct create_options *create, struct id *id, struct error *err)
{
    struct id snapshot;

    if (create->snapshot)
        TRY(snapshot_resolve(create->snapshot, NULL, &snapshot, err));

    json_auto_t *body = json_pack(
        "{s:o,s:o,s:o,s:o,s:{s:o,s:o,s:o}}", "template", json_text(create->template), "name",
        json_text(create->name), "env", pairs_to_object(&create->env, json_string), "metadata",
        pairs_to_object(&create->metadata, json_string), "resources", "vcpu",
        number_option("vcpu", create->vcpu), "memory_mib", number_option("memory", create->memory),
        "disk_mib", number_option("disk", create->disk));
    json_object_update_new(body, json_pack("{s:s*,s:o,s:s*,s:o}", "snapshot_id",
                                           create->snapshot ? snapshot.text : NULL, "idle_timeout",
                                           json_text(create->idle_timeout), "idle_action",
                                           create->idle_action, "max_lifetime",
                                           json_text(create->max_lifetime)));

    json_auto_t *operation = NULL;

    TRY(sandbox_add_network_policy(create, body, err));

    bool wait_for_template = template_is_not_made_yet(create->template);
    int result;

    if (wait_for_template)
        fprintf(stderr, "The %s template is being made (once; a few minutes)\n", create->template);
    do
        result = client_run_operation(
            (struct api_request){"POST", "/sandboxes", json_incref(body), .reply = &operation},
            err);
    while (wait_for_template && result == -EAGAIN && !client_caught_signal &&
           fiber_sleep(SECONDS(1)) == 0);

    struct error cleanup_error;

    *id = id_copy(json_get_text(operation, "target_id"));
    if (result < 0 && operation && sandbox_delete(id->text, &cleanup_error) < 0)
        return fail_context(err, "%s", id->text);
    if (result < 0)
        *id->text = '\0';
    return result;
}

int sandbox_delete(const char *id, struct error *err)
{
    return client_run_operation((struct api_request){"DELETE", API_PATH("/sandboxes/%s", id)}, err);
}

bool is_id_abbreviation(const char *part, const char *id)
{
    size_t length = strlen(part);

    return length >= 4 && length <= strlen(id) &&
           (text_after(id, part) || text_equal(id + strlen(id) - length, part));
}

int sandbox_resolve(const char *reference, struct id *id, struct error *err)
{
    json_auto_t *sandboxes = NULL;
    int named = 0, abbreviated = 0;
    json_t *sandbox;
    size_t index;

    *id = id_copy(reference);
    if (id_is_valid(reference, "sbx_"))
        return 0;
    TRY(client_list("/sandboxes", &sandboxes, err));
    json_array_foreach (sandboxes, index, sandbox) {
        const char *candidate = json_get_text(sandbox, "id");

        if (text_equal(json_get_text(sandbox, "name"), reference))
            named++;
        else if (!named && is_id_abbreviation(reference, candidate))
            abbreviated++;
        else
            continue;
        *id = id_copy(candidate);
    }
    if ((named ?: abbreviated) > 1)
        return fail(err, EINVAL, "'%s' could be any of %d sandboxes; give an id from berth ls",
                    reference, named ?: abbreviated);
    return named || abbreviated
               ? 0
               : fail(err, ENOENT, "there is no sandbox '%s'; see berth ls", reference);
}

int command_create(int argc, char **argv, struct error *err)
{
    static struct create_options create;
    const struct usage usage = {"berth create [OPTIONS]",
                                "Creates a sandbox, and prints its id once it is running."};
    const struct option_row options[] = {CREATE_OPTIONS(create), ENV_OPTION(create.env), {0}};
    struct id id;

    settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    TRY(sandbox_create(&create, &id, err));
    puts(id.text);
    return 0;
}

static void warn_of_blocked_writes(const json_t *sandboxes)
{
    const json_t *sandbox;
    size_t index;

    fflush(stdout);
    json_array_foreach (sandboxes, index, sandbox) {
        const json_t *ready = json_array_get(json_object_get(sandbox, "conditions"), 0);
        AUTO_FREE char *message = text_printable(json_get_text(ready, "message") ?: "");

        if (text_equal(json_get_text(ready, "reason"), "out_of_space"))
            fprintf(stderr, "berth: %s: %s\n", json_get_text(sandbox, "id"), message);
    }
}

int command_ls(int argc, char **argv, struct error *err)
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

    settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    TRY(client_list("/sandboxes", &sandboxes, err));
    table_print(columns, sandboxes, as_json);
    if (!as_json)
        warn_of_blocked_writes(sandboxes);
    return 0;
}

int command_rm(int argc, char **argv, struct error *err)
{
    const struct usage usage = {"berth rm [OPTIONS] SANDBOX...",
                                "Deletes sandboxes, with their disks.", 1, UNLIMITED_OPERANDS};
    const char *const *references = settings_parse(PROGRAM_CLIENT, &usage, NULL, argc, argv);
    int result = 0;

    for (struct id id; *references; references++) {
        struct error failure;

        if (sandbox_resolve(*references, &id, &failure) == 0 &&
            sandbox_delete(id.text, &failure) == 0)
            continue;
        result = fail(err, failure.code, "%s%s%s", result < 0 ? err->message : "",
                      result < 0 ? "\n" : "", failure.message);
    }
    return result;
}
