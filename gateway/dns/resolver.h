/* Resolves names to their real IPv4 addresses, with c-ares and a cache that all sandboxes share. */
#pragma once

#include <stdint.h>

#include "lib/buffer.h"
#include "lib/error.h"

#define MAX_ADDRESSES 8

struct resolved_addresses {
    uint32_t items[MAX_ADDRESSES];
    int count;
};

/* Call it once, at startup. */
int resolver_init(struct error *err) MUST_CHECK;
/*
 * Waits for at least one address. Fails with -ENOENT if there is no such name, and with -ENODATA if
 * it has no address.
 */
int resolver_lookup(const char *name, struct resolved_addresses *addresses, struct error *err)
    MUST_CHECK;
/* Appends the DNS response for another type of record, which is not cached. Fails likewise. */
int resolver_query(const char *name, int type, struct buffer *response, struct error *err)
    MUST_CHECK;
