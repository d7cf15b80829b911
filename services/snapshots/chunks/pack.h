/*
 * Writes a sealed snapshot to object storage as chunks and an index. Only the pages that differ
 * from its parent are read and stored.
 */
#pragma once

#include <stdint.h>

#include "lib/error.h"

/*
 * Packs a snapshot, and sets `stored_bytes` to the size of what it added to object storage.
 * `parent_id` is a snapshot that is both on this node and in object storage, or NULL. If `owner` is
 * NULL, the new chunks belong to the parent's owner. This blocks.
 *
 * To repair a snapshot that is already stored, pass it as its own parent. Its index is then
 * replaced if it refers to a damaged chunk.
 */
int pack(const char *snapshot_id, const char *parent_id, const char *owner, int64_t *stored_bytes,
         struct error *err) MUST_CHECK;
