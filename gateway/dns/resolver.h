/* The gateway's own look-ups, by c-ares, with a cache. */
#pragma once

#include <stdint.h>

#include "lib/error.h"

#define MAX_ADDRESSES 8

struct addresses {
    uint32_t items[MAX_ADDRESSES];
    int count;
};

int resolver_set_up(struct error *err) MUST_CHECK;
/* Gives one address at least. A name that has none is -ENOENT. */
int resolver_find(const char *name, struct addresses *addresses, struct error *err) MUST_CHECK;
