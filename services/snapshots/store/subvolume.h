/*
 * The read-only btrfs subvolumes snapshots/ID, each of which appears and disappears atomically.
 * These functions block.
 */
#pragma once

#include "lib/error.h"

/* Writes a new snapshot's files into `directory`. */
typedef int subvolume_filler(const char *directory, const void *argument, struct error *err);

/* Creates the store's directories, and removes subvolumes that a crash left incomplete. */
int subvolumes_set_up(struct error *err) MUST_CHECK;
/* Creates, fills and seals a subvolume. Succeeds if it already exists. */
int subvolume_create(const char *snapshot_id, subvolume_filler *fill, const void *argument,
                     struct error *err) MUST_CHECK;
/*
 * These three are for a subvolume that is filled over time. The first sets `*path`, which the
 * caller frees. The second leaves the subvolume unsealed if the snapshot exists already. The third
 * removes the subvolume unless it has been sealed.
 */
int subvolume_begin(const char *snapshot_id, char **path, struct error *err) MUST_CHECK;
int subvolume_seal(const char *path, const char *snapshot_id, struct error *err) MUST_CHECK;
int subvolume_discard(const char *path, struct error *err) MUST_CHECK;
/* Succeeds if it does not exist. */
int subvolume_remove(const char *snapshot_id, struct error *err) MUST_CHECK;
