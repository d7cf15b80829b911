/* Rebuilds a snapshot's files from its index and chunks. */
#pragma once

#include "services/snapshots/chunks/index.h"

/*
 * Creates the files in `directory`. `relative_id` is a related snapshot on this node, or NULL. The
 * files start as clones of its files, so that only the pages that differ are downloaded and take
 * space. This blocks.
 */
int unpack(const struct snapshot_index *index, const char *relative_id, const char *directory,
           struct error *err) MUST_CHECK;
