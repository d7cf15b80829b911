/* Requests to an open port's host name, which are passed to the guest if they have its key. */
#pragma once

#include "services/api/http/route.h"

/* Whether the request is for such a name, and the route that then takes every path. */
bool port_is_addressed(const struct http *http);
extern const struct route open_port_routes[];
