/*
 * Open ports. Each has a host name of its own, PORT-sbx-UUID.DOMAIN, and so an origin of its own.
 */
#pragma once

#include "lib/digest.h"
#include "services/api/http/request.h"

/* The name of a private port's key as a query parameter, and as a cookie. */
#define PORT_KEY_NAME "berth_key"

int ports_list(struct request *request, struct error *err);
int port_open(struct request *request, struct error *err);
int port_close(struct request *request, struct error *err);

/*
 * An exposure gets a new id when it is opened again or changes visibility, which voids the old key.
 */
struct digest port_key(const char *exposure_id);
