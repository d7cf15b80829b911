/* Shares the cluster's stock out among the living nodes, with an actor for each. */
#pragma once

#include "schemas/events.h"

/* Handlers of pool.configured, node.reported and vm.claimed. */
int plan_configure(struct bus_event *event, struct error *err);
int plan_hear_node(struct bus_event *event, struct error *err);
int plan_hear_claim(struct bus_event *event, struct error *err);
/* Handles lease.granted, which says whether a node is open. */
int plan_hear_lease(struct bus_event *event, struct error *err);
