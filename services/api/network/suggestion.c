#include "services/api/network/suggestion.h"

#include <string.h>

#include "common/network/policy.h"
#include "lib/alloc.h"
#include "lib/text.h"

/*
 * The guest chooses the name. On a command line it must not pass for an option or for `all`, and
 * names without a dot or under .arpa are no hosts that anyone means to reach.
 */
static bool is_ordinary_name(const char *name)
{
    return *name != '-' && strchr(name, '.') && !domain_is_under(name, "arpa");
}

/* Whether a rule for the host could overrule the one that decided, such as "egress.deny.0 (…)". */
static bool can_overrule(const char *rule, bool is_address, bool needs_port)
{
    const char *target = strchr(rule, '(');

    if (text_after(rule, "egress.allow."))
        return needs_port;
    if (!text_after(rule, "egress.deny.") || !target)
        return text_equal(rule, "egress.default_action");

    /* A name is no exception to a denied range, nor an address to a denied name. */
    AUTO_FREE char *denied = xstrndup(target + 1, strcspn(target + 1, ")"));
    return cidr_parse(denied, &(struct cidr){0}) == is_address;
}

char *suggest_host_to_allow(const struct denial_row *denial)
{
    bool is_address = ipv4_parse(denial->host, &(uint32_t){0});
    /* A name by itself allows only HTTP and TLS, and no rule for a name allows UDP. */
    bool needs_port = !is_address && text_equal(denial->protocol, "tcp") &&
                      denial->port != HTTP_PORT && denial->port != HTTPS_PORT;

    if (!can_overrule(denial->rule, is_address, needs_port) ||
        (!is_address && (!is_ordinary_name(denial->host) || text_equal(denial->protocol, "udp"))))
        return NULL;
    return is_address || needs_port ? xasprintf("%s:%ld", denial->host, denial->port)
                                    : xstrdup(denial->host);
}
