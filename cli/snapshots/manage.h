/* Naming and listing snapshots. */
#pragma once

#include "lib/error.h"
#include "lib/id.h"

/*
 * From an id, either end of one, or a label. With a `sandbox_id`, which may be NULL, a label means
 * that sandbox's newest snapshot with it, if it has one.
 */
int snapshot_resolve(const char *reference, const char *sandbox_id, struct id *id,
                     struct error *err) MUST_CHECK;
