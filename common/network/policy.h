/* Parses a network policy, which the API validates and the gateway enforces. */
#pragma once

#include "common/network/proxy.h"
#include "lib/error.h"
#include "lib/json.h"
#include "lib/list.h"
#include "lib/text.h"

/*
 * A gateway lets traffic out only for this long after its node last confirmed the policy. A node
 * that cannot reach its gateway therefore knows when an old policy has stopped allowing anything.
 */
#define POLICY_LEASE SECONDS(30)

#define MAX_CREDENTIAL_RULES 64
#define HTTP_PORT 80
#define HTTPS_PORT 443
#define HTTP_TOKEN_CHARACTERS LETTERS DIGITS "!#$%&'*+-.^_`|~"
#define AUTO_POLICY AUTO(release_policy)

enum rule_kind {
    RULE_ADDRESSES,
    RULE_DOMAIN,
    RULE_WILDCARD,
    RULE_IPV6, /* matches nothing, since guests have no IPv6 egress */
};

struct policy_rule {
    enum rule_kind kind;
    struct cidr addresses;
    struct domain domain;       /* for a wildcard, the part after "*." */
    uint32_t synthetic_address; /* for RULE_DOMAIN */
    const json_t *ports;        /* NULL for all */
    char label[320];            /* such as "egress.deny.0 (example.com)" */
};

static inline bool policy_rule_has_name(const struct policy_rule *rule)
{
    return rule->kind == RULE_DOMAIN || rule->kind == RULE_WILDCARD;
}

struct header_binding {
    const char *header_name, *credential_id;
    const char *prefix, *basic_user; /* at most one is set */
    const char *value;               /* a literal value, instead of a credential */
};

struct credential_rule {
    const char *id;
    struct domain_pattern host;
    int port;
    const char *path_prefix; /* NULL for all */
    const json_t *methods;   /* NULL for all */
    struct list bindings;
};

struct policy {
    json_t *document; /* owns the strings that the other members point to */
    bool allows_by_default, allow_beats_deny, intercepts_all;
    struct list allow, deny, exemptions; /* of struct policy_rule */
    struct list credential_rules;
    struct proxy proxy;                /* its protocol is PROXY_NONE if there is none */
    const char *sealed_proxy_password; /* see proxy_password.h */
};

/* The path of a member of the document, such as "egress.allow.2.domain". */
struct policy_path {
    char field[192];
};

/*
 * Validates a document and builds a policy, which keeps a reference to it. On failure, `error_path`
 * names the invalid member.
 */
int policy_parse(json_t *document, struct policy **policy, struct policy_path *error_path,
                 struct error *err) MUST_CHECK;
void release_policy(struct policy **policy);
/*
 * Validates and reads `header_name`, `prefix` and `basic_user`, which stored credentials have too.
 */
int header_binding_parse(const json_t *object, struct header_binding *binding,
                         struct policy_path *error_path, struct error *err) MUST_CHECK;

/* Returns whether `hosts` cover the rule's destination. Each is [*.]NAME[:PORT]. */
bool credential_rule_matches_hosts(const struct credential_rule *rule, const char *const *hosts);
/* Returns whether `text` is an IPv6 address or range. A rule may name one, but it has no effect. */
bool policy_is_ipv6(const char *text);
/* Returns whether `text` is allowed in the value of an HTTP header. */
bool is_header_text(const char *text);
