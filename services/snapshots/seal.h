/* Turning the files in incoming/ID into the read-only subvolume snapshots/ID, all or nothing. */
#pragma once

#include "schemas/events.h"

/* Makes the store's directories, and removes subvolumes that were left half made. */
int seal_set_up(struct error *err) MUST_CHECK;
/* Handles snapshot.captured. */
int seal_deliver(struct bus_event *event, struct error *err);
/* Blocks. Removes the incoming files in any case; a snapshot that is there already is a success. */
int seal(const char *snapshot_id, struct error *err) MUST_CHECK;
