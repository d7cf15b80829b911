/* Domain names, in the one spelling in which they are compared. */
#pragma once

#include "lib/net/cidr.h"

/* Where the addresses that stand for names in a guest come from; it is never routed. */
#define SYNTHETIC_RANGE ((struct cidr){IPV4(240, 0, 0, 0), 5})

/* Lower-case ASCII with no trailing dot; empty for none. */
struct domain {
    char text[254];
};

/* Takes any case, a trailing dot and international names. An address is not a name. */
bool domain_parse(const char *text, struct domain *domain);
/* Reads NAME or NAME:PORT; `port` is 0 for the first. */
bool domain_parse_with_port(const char *text, struct domain *domain, int *port);
/* Whether `name` is below `parent`, at any depth. */
bool domain_is_under(const char *name, const char *parent);
/*
 * The address that stands for a name. Guests keep these in their snapshots, so it is the same on
 * every node and must stay the same in every version.
 */
uint32_t domain_address(const char *name);
