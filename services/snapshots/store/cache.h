/*
 * Treats the snapshots in this node's store as a cache of object storage. A snapshot that is pinned
 * is not removed. Call these functions from a fiber.
 */
#pragma once

#include <stdbool.h>

#include "lib/id.h"
#include "lib/list.h"
#include "services/snapshots/store/subvolume.h"

#define AUTO_UNPIN AUTO(cache_unpin)

/* A zeroed one pins nothing. */
struct cache_pin {
    struct id snapshot_id;
};

/*
 * Pins a snapshot, in place of whatever `pin` pinned before. Returns whether the snapshot is on
 * this node, but pins it in either case.
 */
bool cache_pin(struct cache_pin *pin, const char *snapshot_id);
void cache_unpin(struct cache_pin *pin);

/* Runs subvolume_create on a worker thread. The caller must have pinned the snapshot. */
int cache_add(const char *snapshot_id, subvolume_filler *fill, const void *argument,
              struct error *err) MUST_CHECK;
/* Removes a snapshot, unless it has been pinned at any time since `unused_since`, a now_ms(). */
int cache_remove(const char *snapshot_id, int64_t unused_since, struct error *err) MUST_CHECK;
/*
 * Returns the now_ms() at which it was last unpinned: 0 if never, or NO_DEADLINE if it is pinned.
 */
int64_t cache_last_use(const char *snapshot_id);
