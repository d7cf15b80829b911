/* Whether this node can really start, capture and connect a sandbox. */
#pragma once

#include "schemas/events.h"

/* Why it cannot, as constant text; NULL if it can. */
const char *node_health_fault(void);
void node_health_set_keeper_answered(bool answered);
/* Handles gateway.reported. */
int node_health_handle_gateway_report(struct bus_event *event, struct error *err);
