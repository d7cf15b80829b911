/* The attempts that this builder has in hand, each on a thread of its own. */
#pragma once

#include "schemas/events.h"

/* Reports at once, so that the scheduler can hand the build out. */
int attempts_hear_request(struct bus_event *event, struct error *err);
int attempts_hear_assignment(struct bus_event *event, struct error *err);
_Noreturn void attempts_report_for_ever(void);
