/*
 * Mending object storage from the snapshots in this node's store. A chunk whose pages are all in
 * one of them is written again, which mends every snapshot that names it. Otherwise the snapshot is
 * given an index that does without the chunk. For fibers.
 */
#pragma once

#include "lib/error.h"

/* A fiber's whole life: acts on the reports of damage.h. */
void repair_for_ever(void *argument);
/*
 * Reads a snapshot's own chunks and mends them, while the store has what may be the only good copy.
 * -ENOENT if it is not in object storage.
 */
int repair_before_eviction(const char *snapshot_id, struct error *err) MUST_CHECK;
