/* The snapshots on this node, as a cache of object storage. For fibers. */
#pragma once

#include "lib/list.h"
#include "services/snapshots/store/keyed_lock.h"
#include "services/snapshots/store/subvolume.h"

#define AUTO_HOLD AUTO(cache_release)

/* Keeps a snapshot on this node while it lasts. All zeros holds nothing. */
struct hold {
    struct id snapshot_id;
};

/* Returns whether the snapshot is here, and holds it in either case. */
bool cache_hold(struct hold *hold, const char *snapshot_id);
/* Holds it, and downloads it if it is not here. */
int cache_fetch(struct hold *hold, const char *snapshot_id, struct error *err) MUST_CHECK;
void cache_release(struct hold *hold);

/* subvolume_make, in a worker. The caller holds the snapshot. */
int cache_add(const char *snapshot_id, subvolume_filler *fill, const void *argument,
              struct error *err) MUST_CHECK;
/* Leaves alone a snapshot that has been held at any time from `unused_since`, a now_ms(). */
int cache_remove(const char *snapshot_id, int64_t unused_since, struct error *err) MUST_CHECK;
/* The now_ms() of its last hold; 0 if it has had none, and NO_DEADLINE during one. */
int64_t cache_last_use(const char *snapshot_id);
