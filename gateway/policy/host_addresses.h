/* What the decision function needs to know of this host. */
#pragma once

#include "lib/net/cidr.h"

/* As of the last second. True of any address if the host's cannot be listed. */
bool host_has_address(uint32_t address);
/* Those of --allow-private. */
const struct cidr_list *host_opened_ranges(void);
