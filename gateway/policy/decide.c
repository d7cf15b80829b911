#include "gateway/policy/decide.h"

#include <ctype.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

/* In rising order of what they permit. */
enum grant { NO_GRANT, GRANT_WEB, GRANT_NAMED_PORT, GRANT_ADDRESS };

static const struct block {
    struct cidr range;
    const char *what;
    bool for_good; /* not even the operator can open it */
} blocks[] = {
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

static const char *platform_objection(const struct cidr_list *opened,
                                      const struct question *question)
{
    bool is_open = false;

    for (int i = 0; i < opened->count; i++)
        is_open |= cidr_contains(opened->items[i], question->address);
    for (const struct block *block = blocks; block < blocks + COUNT(blocks); block++)
        if (cidr_contains(block->range, question->address) && (block->for_good || !is_open))
            return block->what;
    return question->is_own_address && !is_open ? "host" : NULL;
}

static bool is_about_names(const struct policy_rule *rule)
{
    return rule->kind == RULE_DOMAIN || rule->kind == RULE_WILDCARD;
}

static bool has_port(const struct policy_rule *rule, int port)
{
    for (size_t i = 0; i < json_array_size(rule->ports); i++)
        if (json_integer_value(json_array_get(rule->ports, i)) == port)
            return true;
    return !rule->ports;
}

static bool has_name(const struct policy_rule *rule, const struct domain *name)
{
    return (rule->kind == RULE_DOMAIN && text_equal(name->text, rule->domain.text)) ||
           (rule->kind == RULE_WILDCARD && domain_is_under(name->text, rule->domain.text));
}

/* Before a look-up, only a range that holds every address is known to hold the answer. */
static bool has_address(const struct policy_rule *rule, const struct question *question)
{
    return rule->kind == RULE_ADDRESSES &&
           (question->content == CONTENT_LOOKUP
                ? rule->addresses.length == 0
                : cidr_contains(rule->addresses, question->address));
}

static const struct policy_rule *find_denial(const struct policy *policy,
                                             const struct question *question)
{
    for (size_t i = 0; i < policy->deny.count; i++) {
        const struct policy_rule *rule = policy->deny.items[i];

        if (has_port(rule, question->port) &&
            (has_address(rule, question) || has_name(rule, &question->name) ||
             has_name(rule, &question->server_name) || has_name(rule, &question->host)))
            return rule;
    }
    return NULL;
}

static enum grant grant_of(const struct policy_rule *rule, const struct question *question)
{
    if (question->content != CONTENT_LOOKUP && !has_port(rule, question->port))
        return NO_GRANT;
    if (has_address(rule, question))
        return GRANT_ADDRESS;
    if (!has_name(rule, &question->name) || question->content == CONTENT_UDP)
        return NO_GRANT;
    return rule->ports && question->port != HTTP_PORT && question->port != HTTPS_PORT
               ? GRANT_NAMED_PORT
               : GRANT_WEB;
}

static enum grant find_grant(const struct policy *policy, const struct question *question,
                             const char **label)
{
    enum grant best = NO_GRANT;

    for (size_t i = 0; i < policy->allow.count; i++) {
        const struct policy_rule *rule = policy->allow.items[i];
        enum grant grant = grant_of(rule, question);

        if (grant > best) {
            best = grant;
            *label = rule->label;
        }
    }
    return best;
}

static bool denies_names(const struct policy *policy, int port)
{
    for (size_t i = 0; i < policy->deny.count; i++)
        if (is_about_names(policy->deny.items[i]) && has_port(policy->deny.items[i], port))
            return true;
    return false;
}

bool credential_rule_binds(const struct credential_rule *rule, const struct question *question)
{
    return rule->port == question->port && text_equal(rule->host.text, question->name.text) &&
           text_equal(rule->host.text, question->server_name.text);
}

static bool intercepts(const struct policy *policy, const struct question *question)
{
    for (size_t i = 0; i < policy->credential_rules.count; i++)
        if (credential_rule_binds(policy->credential_rules.items[i], question))
            return true;
    for (size_t i = 0; i < policy->exemptions.count; i++) {
        const struct policy_rule *rule = policy->exemptions.items[i];

        if (has_port(rule, question->port) &&
            (has_address(rule, question) ||
             (has_name(rule, &question->name) &&
              text_equal(question->name.text, question->server_name.text))))
            return false;
    }
    return policy->intercepts_all;
}

static const char *content_objection(const struct question *question, enum grant grant,
                                     const struct verdict *verdict)
{
    const char *name = question->name.text, *server_name = question->server_name.text;
    bool by_name = grant != GRANT_ADDRESS;

    switch (question->content) {
    case CONTENT_UDP:
        return verdict->guarded && question->port == HTTPS_PORT ? "QUIC hides its name" : NULL;
    case CONTENT_OPAQUE:
        return verdict->any_protocol ? NULL : "the protocol is neither HTTP nor TLS";
    case CONTENT_UNREAD:
        return verdict->guarded ? "the connection's name could not be read" : NULL;
    case CONTENT_TLS:
        if (verdict->guarded && question->hides_name && !verdict->intercept)
            return "the ClientHello hides its name";
        return by_name && !text_equal(server_name, name) ? "SNI is not that name" : NULL;
    case CONTENT_HTTPS:
        if (*server_name && !text_equal(server_name, question->host.text))
            return "Host is not the name in SNI";
        return by_name && !text_equal(server_name, name) ? "SNI is not that name" : NULL;
    case CONTENT_HTTP:
        return by_name && !text_equal(question->host.text, name) ? "Host is not that name" : NULL;
    default:
        return NULL;
    }
}

struct verdict decide(const struct policy *policy, const struct cidr_list *opened,
                      const struct question *question)
{
    const char *blocked =
        question->content == CONTENT_LOOKUP ? NULL : platform_objection(opened, question);
    const char *label = "egress.default_action";
    const struct policy_rule *denial = find_denial(policy, question);
    enum grant grant = find_grant(policy, question, &label);
    struct verdict verdict = {0};

    /* Denial and grant are found apart, so that their precedence is settled here alone. */
    if (blocked) {
        FORMAT(verdict.rule, "platform (%s address)", blocked);
        return verdict;
    }
    if (policy->allows_by_default && !denial)
        grant = GRANT_ADDRESS;
    if (grant == NO_GRANT || (denial && !policy->allow_beats_deny)) {
        FORMAT(verdict.rule, "%s", denial ? denial->label : label);
        return verdict;
    }

    verdict.any_protocol = grant >= GRANT_NAMED_PORT;
    verdict.intercept = intercepts(policy, question);
    verdict.guarded =
        grant != GRANT_ADDRESS || verdict.intercept || denies_names(policy, question->port);

    const char *objection = content_objection(question, grant, &verdict);
    verdict.allowed = !objection;
    FORMAT(verdict.rule, "%s%s%s", label, objection ? ": " : "", objection ?: "");
    return verdict;
}

/* Undoes every layer of percent-encoding, in place. */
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

/* By the reading of any server: some decode twice, and some take \ for /. */
static bool may_climb(const char *target)
{
    AUTO_FREE char *path = xstrndup(target, strcspn(target, "?"));

    unescape_fully(path);
    return strstr(path, "/..") || strstr(path, "\\..");
}

static bool is_below(const char *target, const char *prefix)
{
    const char *rest = text_after(target, prefix);

    return rest && (rest[-1] == '/' || strchr("/?", *rest)) &&
           (text_equal(prefix, "/") || !may_climb(target));
}

bool credential_rule_covers(const struct credential_rule *rule, const char *method,
                            const char *target)
{
    bool listed = !rule->methods;

    for (size_t i = 0; i < json_array_size(rule->methods); i++)
        listed |= strcasecmp(json_string_value(json_array_get(rule->methods, i)), method) == 0;
    return listed && (!rule->path_prefix || is_below(target, rule->path_prefix));
}
