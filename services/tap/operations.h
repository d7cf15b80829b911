/*
 * Collects the events of each operation. When it ends, records its duration and exports its trace.
 */
#pragma once

#include "schemas/events.h"

/* Adds an event to its operation, if it has one. `view` is the result of event_view. */
void operations_add_event(const struct bus_event *event, json_t *view);
/* Processes the operations that have ended, and drops those that have timed out. */
_Noreturn void operations_run(void);
