/* Resolves names to their real IPv4 addresses, with c-ares and a cache that all sandboxes share. */
#pragma once

#include <stdint.h>

#include "lib/error.h"

#define MAX_ADDRESSES 8

struct resolved_addresses {
    uint32_t items[MAX_ADDRESSES];
    int count;
};

/* Call it once, at startup. */
int resolver_init(struct error *err) MUST_CHECK;
/* Waits for at least one address. Fails with -ENOENT if the name has none. */
int resolver_lookup(const char *name, struct resolved_addresses *addresses, struct error *err)
    MUST_CHECK;
