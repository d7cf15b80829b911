/*
 * Remembers where a stack keeps its durable snapshots. Settings are not saved between runs, and
 * with a forgotten or mistyped --objects the stack would have its snapshots in two places.
 */
#pragma once

#include "lib/error.h"

/* Fails unless --objects names the place where the stack's snapshots are. */
int objects_location_check(struct error *err) MUST_CHECK;
/* Call this once the stack has started, so that a location that does not work is not kept. */
int objects_location_save(struct error *err) MUST_CHECK;
