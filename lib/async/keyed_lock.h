/* Locks by name, for fibers that must not work on the same thing at the same time. */
#pragma once

#include "lib/id.h"
#include "lib/map.h"

#define AUTO_KEYED_UNLOCK AUTO(keyed_lock_release)

struct keyed_lock {
    struct map *locked;
    struct id name;
};

/* Waits until `name` is not in the set `locked`, and adds it. The wait cannot be canceled. */
struct keyed_lock keyed_lock_acquire(struct map *locked, const char *name);
void keyed_lock_release(const struct keyed_lock *lock);
