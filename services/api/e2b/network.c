#include "services/api/e2b/network.h"

#include <string.h>

#include "common/network/policy.h"
#include "lib/alloc.h"
#include "lib/service/settings.h"
#include "services/api/e2b/secrets.h"
#include "services/api/e2b/views.h"
#include "services/api/network/policy.h"
#include "services/api/sandboxes/operations.h"

#define ALL_ADDRESSES "0.0.0.0/0"
#define MAX_ENTRIES 1024
#define MAX_TRANSFORMS 8
#define MAX_ENTRY_LENGTH 1024
#define PLACEHOLDER_START "${e2b."
#define SECRET_START PLACEHOLDER_START "secrets."

/* Returns the native rule for an entry of allowOut or denyOut, or NULL if the entry is invalid. */
static json_t *rule_for(const char *entry)
{
    struct domain_pattern names;

    if (text_equal(entry, "*"))
        return json_pack("{s:s,s:[i,i]}", "cidr", ALL_ADDRESSES, "ports", 80, 443);
    if (cidr_parse(entry, &(struct cidr){0}) || policy_is_ipv6(entry))
        return json_pack("{s:s}", strchr(entry, '/') ? "cidr" : "ip", entry);
    if (!domain_pattern_parse(entry, &names))
        return NULL;
    return json_pack("{s:s}", names.is_wildcard ? "wildcard_domain" : "domain", entry);
}

/* Adds the list's entries to `rules`. An entry for all addresses sets `*has_all` instead. */
static int read_entries(const struct input *given, const char *name, json_t *rules, bool *has_all,
                        struct error *err)
{
    struct input entries;

    *has_all = false;
    TRY(input_items(given, name, MAX_ENTRIES, &entries, err));
    for (int i = 0; i < input_count(&entries); i++) {
        const char *entry = NULL;

        TRY(input_text(&entries, DECIMAL(i), FIELD_REQUIRED, MAX_ENTRY_LENGTH, &entry, err));
        if (text_equal(entry, ALL_ADDRESSES) ||
            (text_equal(entry, "*") && text_equal(name, "denyOut")))
            *has_all = true;
        else if (json_array_append_new(rules, rule_for(entry)) < 0)
            return input_refuse(&entries, DECIMAL(i), err,
                                "must be an IP address, a CIDR, a domain, or *. and a domain");
    }
    return 0;
}

/* A header's value is plain text, optionally followed by one placeholder for a secret. */
static int read_header(const struct input *headers, const char *name, const char *host,
                       json_t *bindings, struct error *err)
{
    const char *value = NULL;
    struct id id;

    TRY(input_text(headers, name, FIELD_REQUIRED, MAX_ENTRY_LENGTH, &value, err));

    const char *placeholder = strstr(value, PLACEHOLDER_START);
    if (!placeholder)
        return json_array_append_new(bindings,
                                     json_pack("{s:s,s:s}", "header_name", name, "value", value));

    const char *secret = text_after(placeholder, SECRET_START);
    if (!secret || !text_equal(strchr(secret, '}'), "}"))
        return refuse(headers->request, err, NOT_SUPPORTED,
                      "%s%s: a placeholder is supported only for a secret, at the end of a value",
                      headers->prefix, name);

    AUTO_FREE char *secret_name = xstrndup(secret, strlen(secret) - 1);
    TRY(e2b_secret_use(headers->request, secret_name, host, &id, err));
    return json_array_append_new(bindings, json_pack("{s:s,s:s%,s:s}", "header_name", name,
                                                     "prefix", value, (size_t)(placeholder - value),
                                                     "credential_reference_id", id.text));
}

static int read_transforms(const struct input *rules, const char *host, json_t *bindings,
                           struct error *err)
{
    struct input list, rule, transform, headers;
    struct domain_pattern pattern;
    const char *name;
    json_t *ignored;

    if (!domain_pattern_parse(host, &pattern))
        return input_refuse(rules, host, err, "must be a domain, or *. and a domain");

    AUTO_FREE char *normalized = domain_pattern_format(&pattern);
    TRY(input_items(rules, host, MAX_TRANSFORMS, &list, err));
    for (int i = 0; i < input_count(&list); i++) {
        TRY(input_object(&list, DECIMAL(i), &rule, err));
        TRY(input_object(&rule, "transform", &transform, err));
        TRY(input_object(&transform, "headers", &headers, err));
        json_object_foreach (headers.object, name, ignored)
            TRY(read_header(&headers, name, normalized, bindings, err));
    }
    return 0;
}

static int read_rules(const struct input *given, json_t *credential_rules, struct error *err)
{
    struct input rules;
    const char *host;
    json_t *ignored;

    TRY(input_object(given, "rules", &rules, err));
    TRY(input_check_storable(&rules, err));
    json_object_foreach (rules.object, host, ignored) {
        json_auto_t *bindings = json_array();

        TRY(read_transforms(&rules, host, bindings, err));
        /* Even a rule with no headers matters, because it overrides a wildcard's. */
        json_array_append_new(credential_rules,
                              json_pack("{s:s,s:{s:s},s:O}", "rule_id", host, "destination",
                                        *host == '*' ? "wildcard_host" : "exact_host", host,
                                        "credential_header_bindings", bindings));
    }
    return 0;
}

/*
 * Adds the proxy to the policy, which is validated later, and to the settings without its password
 * and certificates.
 */
static int read_proxy(const struct input *given, struct e2b_network *network, struct error *err)
{
    struct input proxy, tls;
    bool uses_tls = false;

    TRY(input_object(given, "egressProxy", &proxy, err));
    if (!proxy.object)
        return 0;
    TRY(input_object(&proxy, "tls", &tls, err));
    TRY(input_boolean(&tls, "enabled", &uses_tls, err));

    const json_t *address = input_get(&proxy, "address"), *username = input_get(&proxy, "username"),
                 *server_name = input_get(&tls, "serverName"), *roots = input_get(&tls, "caCert");
    if (!uses_tls && (server_name || roots))
        return input_refuse(&tls, "enabled", err, "must be true with serverName or caCert");

    json_t *native_tls =
        uses_tls ? json_pack("{s:O*,s:O*}", "server_name", server_name, "ca_cert", roots) : NULL;
    json_t *shown_tls =
        uses_tls ? json_pack("{s:b,s:O*}", "enabled", true, "serverName", server_name) : NULL;
    json_object_set_new(network->policy, "egress_proxy",
                        json_pack("{s:O*,s:O*,s:O*,s:o*}", "address", address, "username", username,
                                  "password", input_get(&proxy, "password"), "tls", native_tls));
    json_object_set_new(
        json_object_get(network->settings, "network"), "egressProxy",
        json_pack("{s:O*,s:O*,s:o*}", "address", address, "username", username, "tls", shown_tls));
    return 0;
}

/*
 * `given` is the object with the lists and rules: `network` in a create, and the body in an update.
 */
static int read_egress(const struct input *body, const struct input *given,
                       struct e2b_network *network, struct error *err)
{
    json_auto_t *allow = json_array();
    json_auto_t *deny = json_array();
    json_auto_t *credential_rules = json_array();
    bool has_internet = text_equal(setting_text(SETTING_E2B_EGRESS), "open"), wants_internet = true;
    bool allows_all, denies_all;

    TRY(input_boolean(body, "allow_internet_access", &wants_internet, err));
    TRY(read_entries(given, "allowOut", allow, &allows_all, err));
    TRY(read_entries(given, "denyOut", deny, &denies_all, err));
    TRY(read_rules(given, credential_rules, err));
    if (allows_all)
        json_array_clear(deny);
    network->policy =
        json_pack("{s:{s:s,s:s,s:O,s:O},s:O}", "egress", "default_action",
                  allows_all || (has_internet && wants_internet && !denies_all) ? "allow" : "deny",
                  "precedence", "allow", "allow", allow, "deny", deny, "network_credential_rules",
                  credential_rules);
    network->settings = json_pack("{s:O?,s:{s:O*,s:O*,s:O*}}", "allowInternetAccess",
                                  input_get(body, "allow_internet_access"), "network", "allowOut",
                                  input_get(given, "allowOut"), "denyOut",
                                  input_get(given, "denyOut"), "rules", input_get(given, "rules"));
    return read_proxy(given, network, err);
}

int e2b_network_read(const struct input *body, struct e2b_network *network, struct error *err)
{
    bool is_public = true, exposes_localhost = true;
    const char *mask = NULL;
    struct input given;

    TRY(input_object(body, "network", &given, err));
    TRY(e2b_refuse_unsupported(&given, TEXTS("httpsPorts"), err));
    TRY(input_boolean(&given, "allowPublicTraffic", &is_public, err));
    TRY(input_boolean(&given, "exposeLocalhostPorts", &exposes_localhost, err));
    TRY(input_text(&given, "maskRequestHost", FIELD_OPTIONAL, MAX_ENTRY_LENGTH, &mask, err));
    if (!exposes_localhost)
        return e2b_refuse_unsupported(&given, TEXTS("exposeLocalhostPorts"), err);
    if (mask && !text_made_of(mask, LETTERS DIGITS ".-_:[]${}", MAX_ENTRY_LENGTH))
        return input_refuse(&given, "maskRequestHost", err,
                            "must be a host, as in localhost:${PORT}");
    TRY(read_egress(body, &given, network, err));
    return json_object_update_new(
        json_object_get(network->settings, "network"),
        json_pack("{s:b,s:s*}", "allowPublicTraffic", is_public, "maskRequestHost", mask));
}

void e2b_network_done(struct e2b_network *network)
{
    json_decref(network->policy);
    json_decref(network->settings);
}

int e2b_network_update(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_NETWORK struct e2b_network network = {0};
    AUTO_ROWS struct e2b_sandbox_row *row = NULL;
    struct id id;

    TRY(e2b_load(request, &id, &row, err));
    TRY(read_egress(&body, &body, &network, err));

    /* An update changes only egress, so keep the ingress settings. */
    const json_t *old = row->e2b;
    for (const char *const *name = TEXTS("allowPublicTraffic", "maskRequestHost"); *name; name++)
        json_object_set(json_object_get(network.settings, "network"), *name,
                        json_object_get(json_object_get(old, "network"), *name));

    json_auto_t *columns =
        json_pack("{s:O,s:O}", "network_policy", network.policy, "e2b", network.settings);
    TRY(input_network_policy(&(struct input){request, columns}, "network_policy", err));
    TRY(operation_run(request, id, OP_UPDATE, columns, NULL, err));
    return reply_no_content(request);
}
