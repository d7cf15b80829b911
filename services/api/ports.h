/*
 * Open ports. Each has a host name of its own, PORT-sbx-UUID.DOMAIN, and so an origin of its own.
 */
#pragma once

#include "services/api/router.h"

int ports_list(struct request *request, struct error *err);
int port_open(struct request *request, struct error *err);
int port_close(struct request *request, struct error *err);

/* Whether the request is for such a name, and the route that then takes every path. */
bool port_is_addressed(const struct http *http);
extern const struct route open_port_routes[];
