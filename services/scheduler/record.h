/* Recording the state that a node reports for a sandbox. */
#pragma once

#include "schemas/events.h"

/* Handles each event that carries a `sandbox_report`. */
int record_report(struct bus_event *event, struct error *err);
