/*
 * Serves requests to an open port's host name. They are proxied to the guest if the port is public
 * or the request has its key.
 */
#pragma once

#include "services/api/http/route.h"

/* Whether the request's Host is that of an open port. */
bool port_is_addressed(const struct http *http);
/* One route, which matches every method and path. */
extern const struct route open_port_routes[];
