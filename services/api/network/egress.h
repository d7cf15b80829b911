/* Reports what a sandbox has sent to the network, or has tried to send. */
#pragma once

#include "schemas/events.h"
#include "services/api/http/request.h"

/* The route GET /sandboxes/{sandbox_id}/egress, which lists the audit log. */
int egress_list(struct request *request, struct error *err);
/* Gives the network.measured of the node's gateway. Returns false if that does not answer. */
bool egress_ask_gateway(const char *node_id, const char *sandbox_id, struct bus_event **answer);
/*
 * Asks the node's gateway for the sandbox's totals, and adds them to `stats`. If it does not
 * answer, they are zero and `net_gateway_reachable` is false.
 */
void egress_add_totals(const char *node_id, const char *sandbox_id, json_t *stats);
