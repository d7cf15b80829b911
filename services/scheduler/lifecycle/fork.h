/* The second half of a fork: making the children, all of them or none. */
#pragma once

#include "services/scheduler/snapshots/thinning.h"

/*
 * Records the children, each with an operation that creates it, and leaves the fork waiting.
 * Returns 1 if it has refused the fork instead.
 */
int copies_make(struct change *change, const struct snapshot *snapshot, struct error *err)
    MUST_CHECK;
/* Returns 1 if the fork has ended: with every child running, or every child deleted. */
int copies_await(struct change *change, struct error *err) MUST_CHECK;
