/* Runs the build attempts that the scheduler assigns to this builder, each on its own thread. */
#pragma once

#include "schemas/events.h"

/* Handles build.requested by reporting at once, so that the scheduler can assign the build. */
int attempts_handle_requested(struct bus_event *event, struct error *err);
/* Handles build.assigned. If the attempt is for this builder and is new, runs it to the end. */
int attempts_handle_assigned(struct bus_event *event, struct error *err);
/* Publishes builder.reported every second, and whenever an attempt starts or ends. */
_Noreturn void attempts_report_run(void);
