/* Domain names, normalized so that they can be compared as strings. */
#pragma once

#include "lib/net/cidr.h"

/* Guests resolve names to synthetic addresses in this range, which is never routed. */
#define SYNTHETIC_RANGE ((struct cidr){IPV4(240, 0, 0, 0), 5})

/* Lower-case ASCII without a trailing dot. The empty string means no name. */
struct domain {
    char text[254];
};

/*
 * Normalizes a name, which may have any case, a trailing dot or international characters. Returns
 * false if it is not valid. An IP address is not a valid name.
 */
bool domain_parse(const char *text, struct domain *domain);
/* Parses NAME or NAME:PORT. Sets `*port` to 0 if there is none. */
bool domain_parse_with_port(const char *text, struct domain *domain, int *port);
/* Returns whether `name` is a subdomain of `parent`, at any depth. */
bool domain_is_under(const char *name, const char *parent);
/*
 * Returns the synthetic address of a name. Guests keep these addresses in their snapshots, so the
 * result must be the same on every node and in every version.
 */
uint32_t domain_address(const char *name);
