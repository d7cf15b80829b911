/*
 * Built-in templates: images that a recipe has left in the cache become snapshots with only a disk.
 */
#pragma once

/* Imports each, now and as it appears, and keeps announcing it. */
_Noreturn void templates_import_for_ever(void);
