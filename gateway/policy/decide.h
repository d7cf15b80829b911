/* The decision function: what a policy says of one look-up or flow. It reads nothing else. */
#pragma once

#include "common/network/policy.h"

enum content {
    CONTENT_LOOKUP, /* only the name is known */
    CONTENT_UDP,
    CONTENT_UNKNOWN, /* TCP on which nothing has been said yet */
    CONTENT_OPAQUE,  /* neither HTTP nor TLS */
    CONTENT_UNREAD,  /* may be either, and passes without being read */
    CONTENT_HTTP,
    CONTENT_TLS,
    CONTENT_HTTPS, /* intercepted */
};

struct question {
    enum content content;
    /* The gateway's own knowledge. `name` is empty if the guest gave a real address. */
    struct domain name;
    uint32_t address;
    int port;
    bool is_own_address; /* it is one of this host's */
    /* What the guest says, which can count against it but never for it. */
    struct domain server_name, host;
    bool hides_name;
};

struct verdict {
    bool allowed;
    bool any_protocol; /* not just HTTP and TLS */
    bool guarded;      /* the names in HTTP and TLS matter */
    bool intercept;    /* if it is TLS */
    char rule[640];
};

/* `opened` are the ranges that the operator lets policies reach. */
struct verdict decide(const struct policy *policy, const struct cidr_list *opened,
                      const struct question *question);

/* Whether a credential rule is for the flow's name and port. */
bool credential_rule_binds(const struct credential_rule *rule, const struct question *question);
/* Whether it is for this request too. */
bool credential_rule_covers(const struct credential_rule *rule, const char *method,
                            const char *target);
