/* The read-only subvolumes snapshots/ID, which come and go all at once. These calls block. */
#pragma once

#include "lib/error.h"

typedef int subvolume_filler(const char *directory, const void *argument, struct error *err);

/* Makes the store's directories, and removes subvolumes that were left half made or half gone. */
int subvolumes_set_up(struct error *err) MUST_CHECK;
/* One that is there already is a success. */
int subvolume_make(const char *snapshot_id, subvolume_filler *fill, const void *argument,
                   struct error *err) MUST_CHECK;
int subvolume_remove(const char *snapshot_id, struct error *err) MUST_CHECK;
