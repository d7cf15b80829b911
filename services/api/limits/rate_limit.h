/*
 * Holding each caller to a rate of requests, and to a share of the API (budget.h). Every replica
 * counts for itself.
 */
#pragma once

#include "services/api/http/request.h"

/*
 * Counts the request, or refuses it, once it is known whose it is. All who have yet to say who they
 * are have one share together.
 */
int rate_limit_request(struct request *request, struct error *err) MUST_CHECK;
/* The same for traffic to an organization's ports, which has a share apart from its own. */
int rate_limit_port_traffic(struct request *request, struct error *err) MUST_CHECK;
/* Counts a request against the rate of that name. A second's worth may come at once. */
int rate_limit_by_name(struct request *request, const char *name, int64_t per_second,
                       struct error *err) MUST_CHECK;
