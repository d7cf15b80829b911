/* A sandbox's ports by E2B's addresses, the code interpreter's among them. */
#pragma once

#include "services/api/http/route.h"

/* Whether the request is for such a port, and the route that then takes every path. */
bool e2b_port_is_addressed(const struct http *http);
extern const struct route e2b_port_routes[];
