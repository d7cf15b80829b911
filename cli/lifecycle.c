/* The commands that move a sandbox through its lifecycle, or change its settings. */
#include <string.h>

#include "cli/commands.h"
#include "cli/history.h"
#include "cli/lines.h"
#include "cli/sandboxes.h"
#include "lib/alloc.h"
#include "lib/settings.h"

/* Takes `body`, which may be NULL. `result`, which may be too, gets the operation's. */
static int act(const char *reference, const char *verb, json_t *body, json_t **result,
               struct error *err)
{
    json_auto_t *owned = body;
    json_auto_t *operation = NULL;
    struct id id;

    TRY(sandbox_resolve(reference, &id, err));
    TRY(client_operate((struct call){"POST", PATH("/sandboxes/%s:%s", id.text, verb), TAKE(owned),
                                     .reply = &operation},
                       err));
    if (result)
        *result = json_incref(json_object_get(operation, "result"));
    return 0;
}

/* The command's name is the action's. One sandbox that fails does not spare the others. */
static int act_on_each(const char *summary, int argc, char **argv, struct error *err)
{
    const char *verb = argv[0];
    AUTO_FREE char *synopsis = xasprintf("berth %s [OPTIONS] SANDBOX...", verb);
    const struct usage usage = {synopsis, summary, 1, ANY_NUMBER};
    AUTO_BUFFER struct buffer failures = {0};

    for (const char *const *reference = settings_parse(FOR_CLIENT, &usage, NULL, argc, argv);
         *reference; reference++)
        if (act(*reference, verb, NULL, NULL, err) < 0)
            buffer_printf(&failures, "%s%s: %s", failures.length ? "\n" : "", *reference,
                          err->message);
    return failures.length ? fail(err, err->code, "%s", failures.data) : 0;
}

int command_pause(int argc, char **argv, struct error *err)
{
    return act_on_each("Stops sandboxes' CPUs, and keeps their memory on the node.", argc, argv,
                       err);
}

int command_suspend(int argc, char **argv, struct error *err)
{
    return act_on_each("Stores sandboxes' memory and disks, and frees their VMs.", argc, argv, err);
}

int command_wake(int argc, char **argv, struct error *err)
{
    return act_on_each("Lets paused or suspended sandboxes run on where they were.", argc, argv,
                       err);
}

int command_stop(int argc, char **argv, struct error *err)
{
    return act_on_each("Stores sandboxes' disks, and ends their processes and VMs.", argc, argv,
                       err);
}

int command_kill(int argc, char **argv, struct error *err)
{
    return act_on_each("Stops sandboxes, even if their guests do not flush their files.", argc,
                       argv, err);
}

int command_start(int argc, char **argv, struct error *err)
{
    return act_on_each("Boots sandboxes from their disks. A suspended one loses its processes.",
                       argc, argv, err);
}

int command_checkpoint(int argc, char **argv, struct error *err)
{
    const struct usage usage = {
        "berth checkpoint [OPTIONS] SANDBOX [LABEL]",
        "Takes a snapshot of memory and disk, and prints its id. One with a label outlives its "
        "sandbox.",
        1, 2};
    const char *const *operands = settings_parse(FOR_CLIENT, &usage, NULL, argc, argv);
    json_auto_t *result = NULL;

    TRY(act(operands[0], "checkpoint", json_pack("{s:o}", "label", json_text(operands[1])), &result,
            err));
    puts(json_get_text(result, "snapshot_id"));
    return 0;
}

int command_rollback(int argc, char **argv, struct error *err)
{
    const struct usage usage = {"berth rollback [OPTIONS] SANDBOX SNAPSHOT",
                                "Sets memory and disk back, or forward, to a snapshot. What is in "
                                "no snapshot is lost.",
                                2, 2};
    const char *const *operands = settings_parse(FOR_CLIENT, &usage, NULL, argc, argv);
    struct id sandbox, snapshot;

    TRY(sandbox_resolve(operands[0], &sandbox, err));
    TRY(history_resolve(operands[1], sandbox.text, &snapshot, err));
    return act(sandbox.text, "rollback", json_pack("{s:s}", "snapshot_name", snapshot.text), NULL,
               err);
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
    const char *const *operands = settings_parse(FOR_CLIENT, &usage, options, argc, argv);
    json_auto_t *result = NULL;
    struct id sandbox, snapshot;

    TRY(sandbox_resolve(operands[0], &sandbox, err));
    if (from)
        TRY(history_resolve(from, sandbox.text, &snapshot, err));
    TRY(act(sandbox.text, "fork",
            json_pack("{s:o,s:s*,s:o*}", "count", number_option("count", count), "snapshot_id",
                      from ? snapshot.text : NULL, "metadata",
                      metadata.count ? pairs_to_object(&metadata, json_string) : NULL),
            &result, err));

    const json_t *ids = json_object_get(result, "sandbox_ids");
    for (size_t i = 0; i < json_array_size(ids); i++)
        puts(json_string_value(json_array_get(ids, i)));
    return 0;
}

static int json_read_file(const char *path, json_t **value, struct error *err)
{
    AUTO_OWNING_LIST struct list lines = {0};
    AUTO_BUFFER struct buffer text = {0};
    json_error_t fault;

    TRY(lines_read(path, &lines, err));
    for (size_t i = 0; i < lines.count; i++)
        buffer_printf(&text, "%s%s", i ? "\n" : "", (char *)lines.items[i]);
    *value = json_loads(text.data ?: "", 0, &fault);
    return *value ? 0 : fail(err, EINVAL, "%s, line %d: %s", path, fault.line, fault.text);
}

/* From a file of JSON, or the word default. */
static int add_policy(json_t *body, const char *name, const char *path, struct error *err)
{
    bool inherit = text_equal(path, "default");
    json_t *policy = NULL;

    if (!path)
        return 0;
    if (!inherit)
        TRY(json_read_file(path, &policy, err));
    return json_object_set_new(body, name,
                               json_pack("{s:s,s:o*}", "mode",
                                         inherit ? "inherit_template_default" : "set", "policy",
                                         policy));
}

int command_update(int argc, char **argv, struct error *err)
{
    const char *timeout = NULL, *rolling = NULL, *network = NULL, *lifecycle = NULL;
    const char *vcpu = NULL, *memory = NULL;
    AUTO_LIST struct list metadata = {0};
    const struct usage usage = {"berth update [OPTIONS] SANDBOX", "Changes a sandbox's settings.",
                                1, 1};
    const struct option_row options[] = {
        {"metadata", 'm', "KEY=VALUE", "Replaces all metadata; may be repeated",
         .values = &metadata},
        {"idle-timeout", 0, "DURATION", "Such as 30m; restarts the clock", .value = &timeout},
        {"auto-lifecycle", 0, "FILE", "Idle stages as JSON, or `default`", .value = &lifecycle},
        {"network-policy", 0, "FILE", "A policy as JSON, or `default`", .value = &network},
        {"rolling", 0, "on|off", "Whether to take rolling checkpoints", .value = &rolling},
        {"vcpu", 0, "N", "Virtual CPUs of a stopped sandbox", .value = &vcpu},
        {"memory", 0, "MIB", "Memory of a stopped sandbox, in MiB", .value = &memory},
        {0},
    };
    const char *const *operands = settings_parse(FOR_CLIENT, &usage, options, argc, argv);
    json_auto_t *body = json_pack("{s:o*}", "metadata",
                                  metadata.count ? pairs_to_object(&metadata, json_string) : NULL);
    struct id id;

    if (vcpu || memory)
        json_object_set_new(body, "resources",
                            json_pack("{s:o,s:o}", "vcpu", number_option("vcpu", vcpu),
                                      "memory_mib", number_option("memory", memory)));
    TRY(add_policy(body, "auto_lifecycle", lifecycle, err));
    TRY(add_policy(body, "network_policy", network, err));
    if (rolling && !text_equal(rolling, "on") && !text_equal(rolling, "off"))
        usage_error("--rolling must be on or off, not '%s'", rolling);
    if (!json_object_size(body) && !timeout && !rolling)
        usage_error("say what to change; see berth update --help");

    TRY(sandbox_resolve(operands[0], &id, err));
    if (json_object_size(body))
        TRY(client_operate((struct call){"PATCH", PATH("/sandboxes/%s", id.text), TAKE(body)},
                           err));
    if (timeout)
        TRY(client_call((struct call){"POST", PATH("/sandboxes/%s:set_timeout", id.text),
                                      json_pack("{s:o}", "timeout", json_text(timeout))},
                        err));
    if (!rolling)
        return 0;
    return act(id.text, text_equal(rolling, "on") ? "enable_snapshots" : "disable_snapshots", NULL,
               NULL, err);
}
