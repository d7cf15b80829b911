/* From an index and its chunks to a snapshot's files. */
#pragma once

#include "services/snapshots/chunks/index.h"

/*
 * Blocks. Makes the files in `directory`. They start as clones of those of `relative_id`, a
 * snapshot on this node that may be NULL, so that only what differs is fetched and takes up room.
 */
int unpack(const struct snapshot_index *index, const char *relative_id, const char *directory,
           struct error *err) MUST_CHECK;
