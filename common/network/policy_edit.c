#include "common/network/policy_edit.h"

#include "common/network/host_pattern.h"
#include "common/network/policy.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define AUTO_EGRESS AUTO(egress_done)

struct rule {
    struct host_pattern host;
    json_t *json; /* NULL once the rule has been removed */
};

/* The `egress` of a policy. Its rules share their JSON with the document that they came from. */
struct egress {
    bool allows_by_default, allow_beats_deny;
    struct list allow, deny; /* of struct rule */
};

static struct rule *append_rule(struct list *rules, json_t *json)
{
    struct rule *rule = NEW(struct rule);

    *rule = (struct rule){host_pattern_of_rule(json), json};
    list_add(rules, rule);
    return rule;
}

static void remove_rule(struct rule *rule)
{
    json_decref(TAKE(rule->json));
    rule->host.kind = HOST_NONE;
}

static void remove_rules(struct list *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        remove_rule(rules->items[i]);
}

static void egress_done(struct egress *egress)
{
    remove_rules(&egress->allow);
    remove_rules(&egress->deny);
    list_done_owning(&egress->allow);
    list_done_owning(&egress->deny);
}

static void read_rules(const json_t *array, struct list *rules)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        append_rule(rules, json_incref(json_array_get(array, i)));
}

static void read_egress(const json_t *document, struct egress *egress)
{
    const json_t *json = json_object_get(document, "egress");

    egress->allows_by_default = text_equal(json_get_text(json, "default_action"), "allow");
    egress->allow_beats_deny = text_equal(json_get_text(json, "precedence"), "allow");
    read_rules(json_object_get(json, "allow"), &egress->allow);
    read_rules(json_object_get(json, "deny"), &egress->deny);
}

static json_t *rules_to_json(const struct list *rules)
{
    json_t *array = json_array();

    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = rules->items[i];

        if (rule->json)
            json_array_append(array, rule->json);
    }
    return array;
}

static json_t *egress_to_json(const struct egress *egress)
{
    return json_pack("{s:s,s:s*,s:o,s:o}", "default_action",
                     egress->allows_by_default ? "allow" : "deny", "precedence",
                     egress->allow_beats_deny ? "allow" : NULL, "allow",
                     rules_to_json(&egress->allow), "deny", rules_to_json(&egress->deny));
}

/* Returns NULL if the rule is for all ports. */
static json_t *ports_of(const struct rule *rule)
{
    json_t *ports = json_object_get(rule->json, "ports");

    return json_is_array(ports) ? ports : NULL;
}

static int port_at(const struct rule *rule, size_t index)
{
    return (int)json_integer_value(json_array_get(ports_of(rule), index));
}

static bool lists_port(const struct rule *rule, int port)
{
    for (size_t i = 0; i < json_array_size(ports_of(rule)); i++)
        if (port_at(rule, i) == port)
            return true;
    return false;
}

static bool share_a_port(const struct rule *left, const struct rule *right)
{
    for (size_t i = 0; i < json_array_size(ports_of(left)); i++)
        if (lists_port(right, port_at(left, i)))
            return true;
    return !ports_of(left) || !ports_of(right);
}

static bool is_same_host(const struct host_pattern *left, const struct host_pattern *right)
{
    return host_pattern_covers(left, right) && host_pattern_covers(right, left);
}

/* Whether one connection could match both rules. A name may lead to any address. */
static bool may_overlap(const struct rule *left, const struct rule *right)
{
    const struct host_pattern *a = &left->host, *b = &right->host;

    return a->kind != HOST_NONE && b->kind != HOST_NONE &&
           ((a->kind == HOST_ADDRESSES) != (b->kind == HOST_ADDRESSES) ||
            host_pattern_covers(a, b) || host_pattern_covers(b, a)) &&
           share_a_port(left, right);
}

/* Whether `deny` covers all of `allow`, which can then only be meant as an exception to it. */
static bool is_exception(const struct rule *allow, const struct rule *deny)
{
    return host_pattern_covers(&deny->host, &allow->host) && share_a_port(allow, deny) &&
           (ports_of(allow) || !ports_of(deny));
}

/* Whether `deny` covers only some of the hosts or ports of `allow`. */
static bool is_partly_denied(const struct rule *allow, const struct rule *deny)
{
    return !is_exception(allow, deny) && share_a_port(allow, deny) &&
           (host_pattern_covers(&allow->host, &deny->host) ||
            host_pattern_covers(&deny->host, &allow->host));
}

/* Removes one port from a rule that lists it, or the whole rule if `port` is 0 or its last. */
static void remove_port(struct rule *rule, int port)
{
    json_t *ports = ports_of(rule);

    for (size_t i = json_array_size(ports); i-- > 0;)
        if (port_at(rule, i) == port)
            json_array_remove(ports, i);
    if (!port || (ports && json_array_size(ports) == 0))
        remove_rule(rule);
}

/* Returns the rule for the host and its port, which is added unless there is one. */
static struct rule *ensure_rule(struct list *rules, const struct host_pattern *host)
{
    for (size_t i = 0; i < rules->count; i++) {
        struct rule *rule = rules->items[i];

        if (is_same_host(&rule->host, host) &&
            (host->port ? json_array_size(ports_of(rule)) == 1 && lists_port(rule, host->port)
                        : !ports_of(rule)))
            return rule;
    }
    return append_rule(rules, host_pattern_to_rule(host));
}

static int fail_conflict(const struct rule *allow, const struct rule *deny, bool allow_wins,
                         struct error *err)
{
    return fail(err, EINVAL,
                "that needs %s rules to win over %s rules, but in this policy the rule that %s %s "
                "wins over the one that %s %s; change one of those, or replace the policy",
                allow_wins ? "deny" : "allow", allow_wins ? "allow" : "deny",
                allow_wins ? "allows" : "denies", (allow_wins ? allow : deny)->host.text,
                allow_wins ? "denies" : "allows", (allow_wins ? deny : allow)->host.text);
}

/* Makes allow rules win for the sake of `added`, provided that this opens nothing else. */
static int prefer_allow_rules(struct egress *egress, const struct rule *added, struct error *err)
{
    for (size_t i = 0; i < egress->allow.count && !egress->allow_beats_deny; i++) {
        for (size_t j = 0; j < egress->deny.count; j++) {
            const struct rule *allow = egress->allow.items[i], *deny = egress->deny.items[j];

            if (may_overlap(allow, deny) && !(allow == added && is_exception(allow, deny)))
                return fail_conflict(allow, deny, false, err);
        }
    }
    egress->allow_beats_deny = true;
    return 0;
}

/*
 * Makes deny rules win for the sake of `added`, provided that this closes nothing else. If the
 * default is to deny, a deny rule that loses to allow rules has no effect, so it can be dropped.
 */
static int prefer_deny_rules(struct egress *egress, const struct rule *added, bool added_allows,
                             struct error *err)
{
    for (size_t i = 0; i < egress->allow.count && egress->allow_beats_deny; i++) {
        for (size_t j = 0; j < egress->deny.count; j++) {
            struct rule *allow = egress->allow.items[i], *deny = egress->deny.items[j];

            if (deny == added || !may_overlap(allow, deny) ||
                (allow == added && !is_exception(allow, deny)))
                continue;
            if (egress->allows_by_default || (added_allows && may_overlap(added, deny)))
                return fail_conflict(allow, deny, true, err);
            remove_rule(deny);
        }
    }
    egress->allow_beats_deny = false;
    return 0;
}

static int allow_host(struct egress *egress, const struct host_pattern *host, struct error *err)
{
    bool must_win = false, must_lose = false;

    if (host->kind == HOST_ALL) {
        egress->allows_by_default = true;
        return 0;
    }

    const struct rule *added = ensure_rule(&egress->allow, host);
    for (size_t i = 0; i < egress->deny.count; i++) {
        struct rule *deny = egress->deny.items[i];

        if (is_same_host(&deny->host, host))
            remove_port(deny, host->port);
        must_win |= is_exception(added, deny);
        must_lose |= is_partly_denied(added, deny);
    }
    /* If it must do both, the second call finds the conflict. */
    if (must_win)
        TRY(prefer_allow_rules(egress, added, err));
    return must_lose ? prefer_deny_rules(egress, added, true, err) : 0;
}

static int deny_host(struct egress *egress, const struct host_pattern *host, struct error *err)
{
    bool must_win = false;

    if (host->kind == HOST_ALL) {
        egress->allows_by_default = false;
        remove_rules(&egress->allow);
        return 0;
    }

    const struct rule *added = ensure_rule(&egress->deny, host);
    for (size_t i = 0; i < egress->allow.count; i++) {
        struct rule *allow = egress->allow.items[i];

        if (host_pattern_covers(host, &allow->host))
            remove_port(allow, host->port);
        must_win |= may_overlap(allow, added);
    }
    return must_win ? prefer_deny_rules(egress, added, false, err) : 0;
}

/* Whether the rule is one that `--secret` adds: it has a port, and a credential rule's host. */
static bool is_for_secret(const struct rule *rule, const json_t *document)
{
    const json_t *secrets = json_object_get(document, "network_credential_rules");

    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *destination = json_object_get(json_array_get(secrets, i), "destination");
        const char *text =
            json_get_text(destination, "exact_host") ?: json_get_text(destination, "wildcard_host");
        struct domain_pattern host;

        if (ports_of(rule) && domain_pattern_parse(text ?: "", &host) &&
            rule->host.names.is_wildcard == host.is_wildcard &&
            text_equal(rule->host.names.domain.text, host.domain.text))
            return true;
    }
    return false;
}

static void keep_only_secrets_hosts(struct egress *egress, const json_t *document)
{
    egress->allows_by_default = egress->allow_beats_deny = false;
    remove_rules(&egress->deny);
    for (size_t i = 0; i < egress->allow.count; i++)
        if (!is_for_secret(egress->allow.items[i], document))
            remove_rule(egress->allow.items[i]);
}

static int check_result(json_t *document, struct error *err)
{
    AUTO_POLICY struct policy *policy = NULL;
    struct policy_path fault;

    if (json_dumpb(document, NULL, 0, JSON_COMPACT) > MAX_POLICY_SIZE)
        return fail(err, E2BIG, "the policy would be larger than %ld bytes", MAX_POLICY_SIZE);
    if (policy_parse(document, &policy, &fault, err) < 0)
        return fail_context(err, "the policy would not be valid: %s", fault.field);
    return 0;
}

json_t *policy_edit_new(const char *action, const char *const *hosts)
{
    json_t *array = json_array();

    for (; *hosts; hosts++)
        json_array_append_new(array, json_text(*hosts));
    return json_pack("{s:s,s:o}", "action", action, "hosts", array);
}

int policy_edit_apply(const json_t *document, const json_t *edit, json_t **edited,
                      struct error *err)
{
    json_auto_t *copy = document ? json_deep_copy(document) : json_pack("{s:s}", "version", "v1");
    const char *action = json_get_text(edit, "action");
    const json_t *hosts = json_object_get(edit, "hosts");
    bool denies = text_equal(action, EDIT_DENY);
    AUTO_EGRESS struct egress egress = {0};

    read_egress(copy, &egress);
    if (text_equal(action, EDIT_REPLACE))
        keep_only_secrets_hosts(&egress, copy);
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *text = json_string_value(json_array_get(hosts, i));
        struct host_pattern host;

        TRY(host_pattern_parse(text, &host, err));
        if ((denies ? deny_host : allow_host)(&egress, &host, err) < 0)
            return fail_context(err, "cannot %s %s", denies ? "deny" : "allow", text);
    }
    json_object_set_new(copy, "egress", egress_to_json(&egress));
    TRY(check_result(copy, err));
    *edited = TAKE(copy);
    return 0;
}

static bool is_within(const struct rule *rule, const char *const *hosts)
{
    struct host_pattern host;
    struct error err;

    for (; *hosts; hosts++)
        if (host_pattern_parse(*hosts, &host, &err) == 0 &&
            host_pattern_covers(&host, &rule->host) &&
            (!host.port ||
             (ports_of(rule) ? lists_port(rule, host.port) : !is_same_host(&host, &rule->host))))
            return true;
    return false;
}

void policy_list_denials_within(json_t *document, const char *const *hosts, struct list *denied)
{
    AUTO_EGRESS struct egress egress = {0};

    read_egress(document, &egress);
    for (size_t i = 0; i < egress.deny.count; i++) {
        const struct rule *rule = egress.deny.items[i];

        if (!is_within(rule, hosts))
            continue;
        if (!ports_of(rule))
            list_add(denied, xstrdup(rule->host.text));
        for (size_t j = 0; j < json_array_size(ports_of(rule)); j++)
            list_add_format(denied, "%s:%d", rule->host.text, port_at(rule, j));
    }
}
