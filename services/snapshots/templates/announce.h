/*
 * Built-in templates: images that a recipe has left in the cache become snapshots with only a disk.
 * An image may take gigabytes, so it is copied into the store only when it is first wanted.
 */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

/* Announces each, now and as it appears, and keeps doing so. */
_Noreturn void templates_announce_for_ever(void);
bool templates_offer(const char *snapshot_id);
/* Adds one that is on offer to the store. The caller holds the snapshot. */
int templates_import(const char *snapshot_id, struct error *err) MUST_CHECK;
