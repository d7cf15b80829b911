/* From a sealed snapshot to chunks and an index, at the cost of what has changed. */
#pragma once

#include "lib/error.h"

/*
 * Blocks. `parent_id` is a snapshot on this node that is in object storage, or NULL. Without an
 * `owner` the chunks are the parent's owner's. Returns the bytes that were stored.
 *
 * A snapshot that is stored already may be given as its own parent. Its index is then replaced if
 * it names a chunk that is found to be damaged.
 */
int64_t pack(const char *snapshot_id, const char *parent_id, const char *owner, struct error *err)
    MUST_CHECK;
