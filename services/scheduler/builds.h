/* Assigns template builds to builders, records how they end, and cleans up after them. */
#pragma once

#include "schemas/events.h"

/*
 * Handles builder.reported. Renews the builder's attempts, assigns it another if it has room, and
 * publishes build.assigned for each one that it is not yet running.
 */
int builds_handle_builder_report(struct bus_event *event, struct error *err);
/* Handles build.finished, and answers with build.recorded. */
int builds_handle_outcome(struct bus_event *event, struct error *err);
/* A periodic task that fails stuck builds, and deletes the sandboxes of ended attempts. */
int builds_supervise(struct error *err) MUST_CHECK;
/* A periodic task. */
int builds_delete_old(struct error *err) MUST_CHECK;
