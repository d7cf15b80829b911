#include "gateway/policy/decide.h"

#include <ctype.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

/* What an allow rule permits. Each value permits more than the one before. */
enum grant {
    NO_GRANT,
    GRANT_WEB,        /* HTTP and TLS to a name */
    GRANT_NAMED_PORT, /* any TCP protocol to a name, on a listed port other than 80 and 443 */
    GRANT_ADDRESS,    /* anything to an address */
};

/* No policy can allow these, unless the operator lists them in --allow-private. */
static const struct blocked_range {
    struct cidr range;
    const char *description;
    bool always; /* --allow-private has no effect on it */
} blocked_ranges[] = {
    {{IPV4(0, 0, 0, 0), 8}, "reserved", true},
    {{IPV4(192, 0, 0, 0), 29}, "sandbox", true},
    {{IPV4(224, 0, 0, 0), 3}, "multicast or reserved", true},
    {{IPV4(127, 0, 0, 0), 8}, "loopback"},
    {{IPV4(169, 254, 0, 0), 16}, "link-local"},
    {{IPV4(10, 0, 0, 0), 8}, "private"},
    {{IPV4(172, 16, 0, 0), 12}, "private"},
    {{IPV4(192, 168, 0, 0), 16}, "private"},
    {{IPV4(100, 64, 0, 0), 10}, "private"},
    {{IPV4(198, 18, 0, 0), 15}, "private"},
    {{IPV4(192, 0, 0, 0), 24}, "reserved"},
    {{IPV4(168, 63, 129, 16), 32}, "cloud platform"}, /* Azure's, though it looks public */
};

const char *find_platform_block(const struct cidr_list *allowed_private,
                                const struct flow_facts *facts)
{
    bool operator_allows = false;

    for (int i = 0; i < allowed_private->count; i++)
        operator_allows |= cidr_contains(allowed_private->items[i], facts->address);
    for (const struct blocked_range *block = blocked_ranges;
         block < blocked_ranges + COUNT(blocked_ranges); block++)
        if (cidr_contains(block->range, facts->address) && (block->always || !operator_allows))
            return block->description;
    return facts->is_host_address && !operator_allows ? "host" : NULL;
}

/* A rule that lists no ports matches every port. */
static bool matches_port(const struct policy_rule *rule, int port)
{
    for (size_t i = 0; i < json_array_size(rule->ports); i++)
        if (json_integer_value(json_array_get(rule->ports, i)) == port)
            return true;
    return !rule->ports;
}

static bool matches_name(const struct policy_rule *rule, const struct domain *name)
{
    return (rule->kind == RULE_DOMAIN && text_equal(name->text, rule->domain.text)) ||
           (rule->kind == RULE_WILDCARD && domain_is_under(name->text, rule->domain.text));
}

static bool has_address(const struct flow_facts *facts)
{
    return facts->content != CONTENT_LOOKUP && !facts->is_unresolved;
}

/* While the address is not known, only a rule for all addresses matches. */
static bool matches_address(const struct policy_rule *rule, const struct flow_facts *facts)
{
    return rule->kind == RULE_ADDRESSES &&
           (has_address(facts) ? cidr_contains(rule->addresses, facts->address)
                               : rule->addresses.length == 0);
}

/* An address that only a proxy will know could be any that a rule denies. */
static bool may_match_address(const struct policy_rule *rule, const struct flow_facts *facts)
{
    return matches_address(rule, facts) || (rule->kind == RULE_ADDRESSES && facts->is_unresolved);
}

static const struct policy_rule *find_deny_rule(const struct policy *policy,
                                                const struct flow_facts *facts)
{
    for (size_t i = 0; i < policy->deny.count; i++) {
        const struct policy_rule *rule = policy->deny.items[i];

        if (matches_port(rule, facts->port) &&
            (may_match_address(rule, facts) || matches_name(rule, &facts->name) ||
             matches_name(rule, &facts->server_name) || matches_name(rule, &facts->host)))
            return rule;
    }
    return NULL;
}

static enum grant grant_of(const struct policy_rule *rule, const struct flow_facts *facts)
{
    if (facts->content != CONTENT_LOOKUP && !matches_port(rule, facts->port))
        return NO_GRANT;
    if (matches_address(rule, facts))
        return GRANT_ADDRESS;
    if (!matches_name(rule, &facts->name) || facts->content == CONTENT_UDP)
        return NO_GRANT;
    return rule->ports && facts->port != HTTP_PORT && facts->port != HTTPS_PORT ? GRANT_NAMED_PORT
                                                                                : GRANT_WEB;
}

/* Sets `*label` to that of the best allow rule, if any matches. */
static enum grant find_best_grant(const struct policy *policy, const struct flow_facts *facts,
                                  const char **label)
{
    enum grant best = NO_GRANT;

    for (size_t i = 0; i < policy->allow.count; i++) {
        const struct policy_rule *rule = policy->allow.items[i];
        enum grant grant = grant_of(rule, facts);

        if (grant > best) {
            best = grant;
            *label = rule->label;
        }
    }
    return best;
}

static bool has_name_deny_rule(const struct policy *policy, int port)
{
    for (size_t i = 0; i < policy->deny.count; i++)
        if (policy_rule_has_name(policy->deny.items[i]) &&
            matches_port(policy->deny.items[i], port))
            return true;
    return false;
}

bool credential_rule_matches_flow(const struct credential_rule *rule,
                                  const struct flow_facts *facts)
{
    return rule->port == facts->port && domain_pattern_matches(&rule->host, facts->name.text) &&
           text_equal(facts->name.text, facts->server_name.text);
}

bool credential_rule_is_overridden(const struct policy *policy, const struct credential_rule *rule,
                                   const struct flow_facts *facts)
{
    /* Of two patterns that match one name, the more specific has the longer domain. */
    for (size_t i = 0; i < policy->credential_rules.count; i++) {
        const struct credential_rule *other = policy->credential_rules.items[i];

        if (credential_rule_matches_flow(other, facts) &&
            strlen(other->host.domain.text) > strlen(rule->host.domain.text))
            return true;
    }
    return false;
}

/*
 * Interception also makes ECH harmless: the gateway ignores the extension, and its own handshake
 * with the server has none.
 */
static bool should_intercept(const struct policy *policy, const struct flow_facts *facts,
                             bool checks_names)
{
    for (size_t i = 0; i < policy->credential_rules.count; i++) {
        const struct credential_rule *rule = policy->credential_rules.items[i];

        if (rule->bindings.count > 0 && credential_rule_matches_flow(rule, facts))
            return true;
    }
    for (size_t i = 0; i < policy->exemptions.count; i++) {
        const struct policy_rule *rule = policy->exemptions.items[i];

        if (matches_port(rule, facts->port) &&
            (matches_address(rule, facts) ||
             (matches_name(rule, &facts->name) &&
              text_equal(facts->name.text, facts->server_name.text))))
            return false;
    }
    return policy->intercepts_all || (checks_names && facts->has_encrypted_name);
}

/* Returns why the content is denied although its destination is allowed, or NULL. */
static const char *find_content_violation(const struct flow_facts *facts, enum grant grant,
                                          const struct verdict *verdict)
{
    const char *name = facts->name.text, *server_name = facts->server_name.text;
    bool by_name = grant != GRANT_ADDRESS;

    switch (facts->content) {
    case CONTENT_UDP:
        return verdict->checks_names && facts->port == HTTPS_PORT ? "QUIC hides its name" : NULL;
    case CONTENT_OPAQUE:
        return verdict->any_protocol ? NULL : "the protocol is neither HTTP nor TLS";
    case CONTENT_UNINSPECTED:
        return verdict->checks_names ? "the connection's name could not be read" : NULL;
    case CONTENT_TLS:
        if (verdict->checks_names && (facts->has_invalid_name || facts->has_encrypted_name) &&
            !verdict->intercept)
            return "the ClientHello hides its name";
        return by_name && !text_equal(server_name, name) ? "SNI is not that name" : NULL;
    case CONTENT_HTTPS:
        if (*server_name && !text_equal(server_name, facts->host.text))
            return "Host is not the name in SNI";
        return by_name && !text_equal(server_name, name) ? "SNI is not that name" : NULL;
    case CONTENT_HTTP:
        return by_name && !text_equal(facts->host.text, name) ? "Host is not that name" : NULL;
    default:
        return NULL;
    }
}

struct verdict decide(const struct policy *policy, const struct cidr_list *allowed_private,
                      const struct flow_facts *facts)
{
    const char *blocked = has_address(facts) ? find_platform_block(allowed_private, facts) : NULL;
    const char *label = "egress.default_action";
    const struct policy_rule *deny_rule = find_deny_rule(policy, facts);
    enum grant grant = find_best_grant(policy, facts, &label);
    struct verdict verdict = {0};

    /* This is the only place that decides the precedence of allow rules and deny rules. */
    if (blocked) {
        FORMAT(verdict.rule, "platform (%s address)", blocked);
        return verdict;
    }
    if (policy->allows_by_default && !deny_rule)
        grant = GRANT_ADDRESS;
    if (grant == NO_GRANT || (deny_rule && !policy->allow_beats_deny)) {
        FORMAT(verdict.rule, "%s", deny_rule ? deny_rule->label : label);
        return verdict;
    }

    verdict.any_protocol = grant >= GRANT_NAMED_PORT;
    verdict.checks_names = grant != GRANT_ADDRESS || has_name_deny_rule(policy, facts->port);
    verdict.intercept = should_intercept(policy, facts, verdict.checks_names);
    verdict.checks_names |= verdict.intercept;

    const char *violation = find_content_violation(facts, grant, &verdict);
    verdict.allowed = !violation;
    FORMAT(verdict.rule, "%s%s%s", label, violation ? ": " : "", violation ?: "");
    return verdict;
}

/* Undoes every layer of percent-encoding, in place. An encoded NUL becomes a slash. */
static void unescape_fully(char *text)
{
    char *end = text;

    for (const char *next = text; *next; next++) {
        *end++ = *next;
        while (end - text >= 3 && end[-3] == '%' && isxdigit((unsigned char)end[-2]) &&
               isxdigit((unsigned char)end[-1])) {
            end[-3] = (char)(strtol((char[]){end[-2], end[-1], '\0'}, NULL, 16) ?: '/');
            end -= 2;
        }
    }
    *end = '\0';
}

/* Whether any server could find ".." in the path. Some decode twice, and some treat \ as /. */
static bool may_have_parent_segment(const char *target)
{
    AUTO_FREE char *path = xstrndup(target, strcspn(target, "?"));

    unescape_fully(path);
    return strstr(path, "/..") || strstr(path, "\\..");
}

static bool is_under_prefix(const char *target, const char *prefix)
{
    const char *rest = text_after(target, prefix);

    return rest && (rest[-1] == '/' || strchr("/?", *rest)) &&
           (text_equal(prefix, "/") || !may_have_parent_segment(target));
}

bool credential_rule_matches_request(const struct credential_rule *rule, const char *method,
                                     const char *target)
{
    bool listed = !rule->methods;

    for (size_t i = 0; i < json_array_size(rule->methods); i++)
        listed |= strcasecmp(json_string_value(json_array_get(rule->methods, i)), method) == 0;
    return listed && (!rule->path_prefix || is_under_prefix(target, rule->path_prefix));
}
