/*
 * Repairs object storage from the snapshots in this node's store. If a local snapshot has all the
 * pages of a damaged chunk, the chunk is written again, which repairs every snapshot that uses it.
 * Otherwise the snapshot gets a new index that does not use the chunk. Call these from a fiber.
 */
#pragma once

#include "lib/error.h"

/* A fiber function that acts on the reports of damage.h, and never returns. */
void repair_loop(void *argument);
/*
 * Verifies and repairs the chunks of a snapshot that have the same owner as it, while the store
 * still has what may be the only good copy. Fails with -ENOENT if the snapshot is not in object
 * storage.
 */
int repair_before_eviction(const char *snapshot_id, struct error *err) MUST_CHECK;
