/* The facts about this host that a policy decision needs. */
#pragma once

#include "lib/net/cidr.h"

/*
 * Whether one of the host's interfaces has the address. The answer may be a second old. If the
 * interfaces cannot be listed, it is true for every address, so that the gateway fails closed.
 */
bool host_has_address(uint32_t address);
/* Returns the kind of blocked address that this is on this host, or NULL. */
const char *host_find_platform_block(uint32_t address);
/* Returns the ranges of --allow-private. */
const struct cidr_list *host_allowed_private_ranges(void);
