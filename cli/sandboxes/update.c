/* `berth update`: changes the settings of an existing sandbox. */
#include "cli/client/arguments.h"
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/network.h"
#include "cli/client/sandbox.h"
#include "cli/client/text_file.h"
#include "cli/commands.h"
#include "common/network/policy_edit.h"

/* Adds the policy in the JSON file at `path`. The word "default" selects the template's policy. */
static int add_policy(json_t *body, const char *name, const char *path, struct error *err)
{
    bool inherit = text_equal(path, "default");
    json_t *policy = NULL;

    if (!path)
        return 0;
    if (!inherit)
        TRY(text_file_read_json(path, &policy, err));
    json_object_set_new(body, name,
                        json_pack("{s:s,s:o*}", "mode",
                                  inherit ? "inherit_template_default" : "set", "policy", policy));
    return 0;
}

int command_update(struct invocation *invocation, struct error *err)
{
    const char *timeout = NULL, *rolling = NULL, *network = NULL, *lifecycle = NULL;
    const char *vcpu = NULL, *memory = NULL, *name = NULL;
    AUTO_LIST struct list metadata = {0};
    AUTO_LIST struct list allow = {0};
    AUTO_OWNING_LIST struct list hosts = {0};
    const struct usage usage = {"berth update [OPTIONS] SANDBOX", "Changes a sandbox's settings.",
                                .min_operands = 1, .max_operands = 1};
    const struct option_row options[] = {
        {"name", 0, "NAME", "An unused name", .value = &name, .if_empty = "none"},
        {"metadata", 'm', "KEY=VALUE", "Replace all metadata; may be repeated",
         .values = &metadata},
        {"idle-timeout", 0, "DURATION", "A new idle timeout, such as 30m, counted from now",
         .value = &timeout},
        {"auto-lifecycle", 0, "FILE", "A JSON file of idle stages, or `default`",
         .value = &lifecycle},
        {"allow", 0, "HOST[:PORT]",
         "Replace all allowed and denied hosts, except those of secrets; may be repeated",
         .values = &allow},
        {"network-policy", 0, "FILE", "A JSON file with a network policy, or `default`",
         .value = &network},
        {"rolling", 0, "on|off", "Whether to take rolling checkpoints", .value = &rolling},
        {"vcpu", 0, "N", "Virtual CPUs of a stopped sandbox", .value = &vcpu},
        {"memory", 0, "MIB", "Memory of a stopped sandbox, in MiB", .value = &memory},
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    json_auto_t *body =
        json_pack("{s:o*}", "metadata", metadata.count ? metadata_options(&metadata) : NULL);
    struct id id;

    if (name)
        sandbox_set_name(body, name);
    if (vcpu || memory)
        json_object_set_new(body, "resources", resource_options(vcpu, memory, NULL));
    TRY(add_policy(body, "auto_lifecycle", lifecycle, err));
    TRY(add_policy(body, "network_policy", network, err));
    if (rolling && !text_equal(rolling, "on") && !text_equal(rolling, "off"))
        usage_error("--rolling must be on or off, not '%s'", rolling);
    if (network && allow.count > 0)
        usage_error("give either --allow or --network-policy");
    if (!json_object_size(body) && !timeout && !rolling && allow.count == 0)
        usage_error("no option says what to change; see berth update --help");

    TRY(hosts_resolve(list_array(&allow), "--allow: ", &hosts, err));
    TRY(sandbox_resolve(operands[0], &id, err));
    if (json_object_size(body))
        TRY(client_run_operation(
            (struct api_request){"PATCH", API_PATH("/sandboxes/%s", id.text), TAKE(body)}, err));
    if (hosts.count > 0)
        TRY(sandbox_edit_policy(id.text, EDIT_REPLACE, &hosts, err));
    if (timeout)
        TRY(client_call((struct api_request){"POST", API_PATH("/sandboxes/%s:set_timeout", id.text),
                                             json_pack("{s:o}", "timeout", json_text(timeout))},
                        err));
    if (!rolling)
        return 0;

    const char *verb = text_equal(rolling, "on") ? "enable_snapshots" : "disable_snapshots";
    return sandbox_run_action(id.text, verb, NULL, NULL, err);
}
