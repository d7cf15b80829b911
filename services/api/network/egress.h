/* What a sandbox has sent out, or tried to. */
#pragma once

#include "services/api/http/request.h"

int egress_list(struct request *request, struct error *err);
/* Asks the node's gateway, and adds `net_gateway_reachable` and the sandbox's totals to `stats`. */
void egress_add_totals(const char *node_id, const char *sandbox_id, json_t *stats);
