/* The second half of a fork, once it has a snapshot: starting all of its children, or none. */
#pragma once

#include "services/scheduler/lifecycle/transaction.h"

/*
 * Records the children, each with an operation that creates it, and leaves the fork running. Fails
 * the fork instead if the children would exceed the organization's quota.
 */
int fork_create_children(struct change *change, const struct snapshot *snapshot, struct error *err)
    MUST_CHECK;
/*
 * Completes the fork if every child has started. If one has failed, this deletes the children, and
 * a later call fails the fork once they are gone.
 */
int fork_check_children(struct change *change, struct error *err) MUST_CHECK;
