/* Decides what a network policy allows. These are pure functions of their arguments. */
#pragma once

#include "common/network/policy.h"

/* What a flow carries, as far as the gateway knows yet. */
enum content {
    CONTENT_LOOKUP, /* a DNS lookup: only the name is known */
    CONTENT_UDP,
    CONTENT_UNKNOWN,     /* TCP, before enough has been sent to recognize the protocol */
    CONTENT_OPAQUE,      /* TCP that is neither HTTP nor TLS */
    CONTENT_UNINSPECTED, /* may be HTTP or TLS, but the gateway has not read the name in it */
    CONTENT_HTTP,
    CONTENT_TLS,
    CONTENT_HTTPS, /* TLS that the gateway intercepts */
};

/* The input of a decision. */
struct flow_facts {
    enum content content;

    /* What the gateway has established itself. */
    struct domain name; /* empty if the guest connected to a real address */
    uint32_t address;
    int port;
    bool is_unresolved;   /* only an upstream proxy can find the address */
    bool is_host_address; /* `address` belongs to this host */

    /* What the guest claims. It can cause a denial, but never grants access. */
    struct domain server_name; /* SNI */
    struct domain host;        /* the Host header */
    bool has_invalid_name;     /* in the ClientHello */
    bool has_encrypted_name;   /* the ClientHello has an ECH extension, which may be a dummy */
};

struct verdict {
    bool allowed;
    bool any_protocol; /* protocols other than HTTP and TLS are allowed too */
    bool checks_names; /* the verdict depends on SNI and Host, so they must be read */
    bool intercept;    /* TLS must be intercepted */
    char rule[640];    /* the rule that decided, for the audit log and for errors */
};

/* `allowed_private` are the otherwise blocked ranges that the operator lets policies allow. */
struct verdict decide(const struct policy *policy, const struct cidr_list *allowed_private,
                      const struct flow_facts *facts);

/* Returns the kind of blocked address that the facts are about, or NULL if it is not blocked. */
const char *find_platform_block(const struct cidr_list *allowed_private,
                                const struct flow_facts *facts);

/* Whether a credential rule applies to the flow's name, SNI and port. */
bool credential_rule_matches_flow(const struct credential_rule *rule,
                                  const struct flow_facts *facts);
/* Whether a rule that matches the flow gives way to another, whose host is more specific. */
bool credential_rule_is_overridden(const struct policy *policy, const struct credential_rule *rule,
                                   const struct flow_facts *facts);
/* Whether a credential rule applies to a request's method and path. */
bool credential_rule_matches_request(const struct credential_rule *rule, const char *method,
                                     const char *target);
