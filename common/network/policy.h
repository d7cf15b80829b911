/* A network policy, as the API checks it and the gateway enforces it. See
 * docs/reference/network-policy.md. */
#pragma once

#include "common/network/domain.h"
#include "lib/error.h"
#include "lib/json.h"
#include "lib/list.h"
#include "lib/text.h"

/*
 * A gateway lets traffic out only for this long after its node last confirmed the policy. So a node
 * that cannot reach its gateway knows when an old policy has ceased to allow anything.
 */
#define POLICY_LEASE SECONDS(30)

#define HTTP_PORT 80
#define HTTPS_PORT 443
#define HTTP_TOKEN_CHARACTERS LETTERS DIGITS "!#$%&'*+-.^_`|~"
#define AUTO_POLICY AUTO(release_policy)

enum rule_kind {
    RULE_ADDRESSES,
    RULE_DOMAIN,
    RULE_WILDCARD,
    RULE_IPV6, /* matches nothing, since nothing leaves over IPv6 */
};

struct policy_rule {
    enum rule_kind kind;
    struct cidr addresses;
    struct domain domain;       /* of a wildcard, what follows "*." */
    uint32_t synthetic_address; /* of a domain */
    const json_t *ports;        /* NULL for all */
    char label[320];            /* such as "egress.deny.0 (example.com)" */
};

struct header_binding {
    const char *header_name, *credential_id;
    const char *prefix, *basic_user; /* at most one is set */
    const char *value;               /* plain text, in place of a credential */
};

struct credential_rule {
    const char *id;
    struct domain host;
    int port;
    const char *path_prefix; /* NULL for all */
    const json_t *methods;   /* NULL for all */
    struct list bindings;
};

struct policy {
    json_t *document; /* owns the text that the rest points to */
    bool allows_by_default, allow_beats_deny, intercepts_all;
    struct list allow, deny, exemptions; /* of struct policy_rule */
    struct list credential_rules;
};

/* The member that is at fault, such as "egress.allow.2.domain". */
struct policy_path {
    char field[192];
};

int policy_parse(json_t *document, struct policy **policy, struct policy_path *fault,
                 struct error *err) MUST_CHECK;
void release_policy(struct policy **policy);
/* Checks `header_name`, `prefix` and `basic_user`, which a stored credential may have too. */
int header_binding_parse(const json_t *object, struct header_binding *binding,
                         struct policy_path *fault, struct error *err) MUST_CHECK;

/* Whether a credential with these hosts, each NAME or NAME:PORT, may go where the rule sends it. */
bool credential_rule_matches_hosts(const struct credential_rule *rule, const char *const *hosts);
/* Whether text is an IPv6 address or range, which a rule may name to no effect. */
bool policy_is_ipv6(const char *text);
/* Whether text may stand in the value of an HTTP header. */
bool is_header_text(const char *text);
