/* Proxies requests to a sandbox's ports, including the code interpreter's, at E2B's addresses. */
#pragma once

#include "services/api/http/route.h"

/* Whether the request is addressed to such a port. */
bool e2b_port_is_addressed(const struct http *http);
/* One route, which matches every method and path. */
extern const struct route e2b_port_routes[];
