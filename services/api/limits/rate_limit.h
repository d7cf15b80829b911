/*
 * Limits each caller's rate of requests, and charges each request to the caller's share of the
 * service (fair_share.h). Every API service counts separately.
 */
#pragma once

#include "services/api/http/request.h"

/*
 * Counts or refuses a request, once it has been authenticated. Requests that will authenticate
 * later, in a WebSocket frame, all have one account until then.
 */
int rate_limit_request(struct request *request, struct error *err) MUST_CHECK;
/* The same for traffic to an organization's ports, which has a separate account. */
int rate_limit_port_traffic(struct request *request, struct error *err) MUST_CHECK;
/* Counts or refuses a request under a named limit. A burst may use one second's worth. */
int rate_limit_by_name(struct request *request, const char *name, int64_t per_second,
                       struct error *err) MUST_CHECK;
