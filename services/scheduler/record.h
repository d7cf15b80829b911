/* Recording the state that a node reports for a sandbox. */
#pragma once

#include "schemas/events.h"
#include "services/scheduler/change.h"

/* Handles each event that carries a `sandbox_report`. */
int record_report(struct bus_event *event, struct error *err);
/* Settles the sandbox, and the operation that waits, by a report that is known to be current. */
int record_outcome(struct change *change, const struct sandbox_report *report, struct error *err)
    MUST_CHECK;
