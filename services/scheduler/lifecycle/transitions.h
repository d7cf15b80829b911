/* Starting a sandbox's operations, one at a time and in order. */
#pragma once

#include "services/scheduler/lifecycle/transaction.h"

/* Ends those that need no node, and starts the first that does, unless one is in flight already. */
int advance(struct change *change, struct error *err) MUST_CHECK;
/* In a change of its own; an operation in flight is told to its node again. */
int advance_sandbox(const char *sandbox_id, struct error *err) MUST_CHECK;
/* Handles sandbox.requested. */
int advance_requested(struct bus_event *event, struct error *err);
/* Handles operation.finished, for which a fork may be waiting. */
int advance_parent(struct bus_event *event, struct error *err);
