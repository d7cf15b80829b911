/* Decides whether this node can really start, capture and connect a sandbox. */
#pragma once

#include "schemas/events.h"

/* Returns the reason why it cannot, as a constant string, or NULL if it is healthy. */
const char *node_health_fault(void);
/* Records whether the keeper answered the latest lease renewal. */
void node_health_set_keeper_answered(bool answered);
/* Handles gateway.reported. */
int node_health_handle_gateway_report(struct bus_event *event, struct error *err);
