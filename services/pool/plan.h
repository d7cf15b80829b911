/*
 * Divides each pool's warm VMs among the live nodes, and publishes each node's share as
 * pool.resized. There is an actor for each node.
 */
#pragma once

#include "schemas/events.h"

/* Handles pool.configured. */
int plan_handle_configuration(struct bus_event *event, struct error *err);
/* Handles node.reported. */
int plan_handle_node_report(struct bus_event *event, struct error *err);
/* Handles lease.granted, which says whether a node is closed. */
int plan_handle_lease(struct bus_event *event, struct error *err);
/* Handles vm.claimed. */
int plan_handle_claim(struct bus_event *event, struct error *err);
