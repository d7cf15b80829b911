/* Proxies requests to a sandbox's ports, including the code interpreter's, at E2B's addresses. */
#pragma once

#include "services/api/http/route.h"

/* Whether the request is addressed to such a port. */
bool e2b_port_is_addressed(const struct http *http);
/* One route, which matches every method and path. */
extern const struct route e2b_port_routes[];
/* Returns the body of an error response, which names the sandbox and the port. */
json_t *e2b_port_failure(const struct request *request, const struct refusal_info *refusal,
                         const char *message);
