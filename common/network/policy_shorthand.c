#include "common/network/policy_shorthand.h"

#include <string.h>

#include "common/network/host_pattern.h"
#include "common/network/policy.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/text.h"

#define PLACEHOLDER "berth-adds-the-real-value"

static void add_secret(const json_t *secret, json_t *allow, json_t *rules)
{
    const json_t *hosts = json_object_get(secret, "hosts");

    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *text = json_string_value(json_array_get(hosts, i));
        AUTO_FREE char *host = xstrndup(text, strcspn(text, ":"));
        int64_t port = strtol(text_after(text + strlen(host), ":") ?: "", NULL, 10) ?: HTTPS_PORT;
        bool is_wildcard = *host == '*';
        json_t *binding = json_object();

        for (const char *const *name =
                 TEXTS("credential_reference_id", "header_name", "prefix", "basic_user");
             *name; name++)
            if (json_object_get(secret, *name))
                json_object_set(binding, *name, json_object_get(secret, *name));
        json_array_append_new(allow,
                              json_pack("{s:s,s:[I]}", is_wildcard ? "wildcard_domain" : "domain",
                                        host, "ports", port));
        json_array_append_new(
            rules, json_pack("{s:o,s:{s:s,s:I},s:[o]}", "rule_id",
                             json_sprintf("%s@%s:%ld", json_get_text(secret, "name"), host, port),
                             "destination", is_wildcard ? "wildcard_host" : "exact_host", host,
                             "port", port, "credential_header_bindings", binding));
    }
}

static bool is_variable_name(const char *name)
{
    return text_made_of(name, LETTERS DIGITS "_", SIZE_MAX) && !strchr(DIGITS, *name);
}

int policy_shorthand_apply(const char *const *allowed, const json_t *secrets, json_t *request,
                           struct error *err)
{
    json_auto_t *allow = json_array();
    json_auto_t *rules = json_array();
    json_t *env = json_object_get(request, "env"), *secret;
    const char *action = "deny";
    size_t index;

    if (!*allowed && json_array_size(secrets) == 0)
        return 0;
    for (; *allowed; allowed++) {
        struct host_pattern host;

        TRY(host_pattern_parse(*allowed, &host, err));
        if (host.kind == HOST_ALL)
            action = "allow";
        else
            json_array_append_new(allow, host_pattern_to_rule(&host));
    }
    json_array_foreach (secrets, index, secret) {
        const char *name = json_get_text(secret, "name");

        add_secret(secret, allow, rules);
        if (is_variable_name(name) && !json_object_get(env, name))
            json_object_set_new(env, name, json_string(PLACEHOLDER));
    }
    return json_object_set_new(request, "network_policy",
                               json_pack("{s:s,s:{s:s,s:O},s:O}", "version", "v1", "egress",
                                         "default_action", action, "allow", allow,
                                         "network_credential_rules", rules));
}
