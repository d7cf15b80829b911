/* Recording the state that a node reports for a sandbox. */
#pragma once

#include "schemas/events.h"
#include "services/scheduler/lifecycle/recovery.h"

/* Handles each event that carries a `sandbox_report`. */
int record_report(struct bus_event *event, struct error *err);
/* One from another node or generation is fenced off; one of an older revision will be followed. */
bool record_is_current(const struct change *change, const char *node_id,
                       const struct sandbox_report *report);
/* The sandbox has no VM any more, although no operation has said so. */
int record_loss(struct change *change, struct vm_loss loss, struct error *err) MUST_CHECK;
/* Settles the sandbox, and the operation that waits, by a report that is known to be current. */
int record_outcome(struct change *change, const struct sandbox_report *report, struct error *err)
    MUST_CHECK;
