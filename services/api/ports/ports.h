/*
 * The routes that open, close and list a sandbox's ports. Each open port has its own host name,
 * PORT-sbx-UUID.DOMAIN, and therefore its own browser origin. The database calls one an exposure.
 */
#pragma once

#include "lib/digest.h"
#include "services/api/http/request.h"

/* The name of a private port's key as a query parameter, and as a cookie. */
#define PORT_KEY_NAME "berth_key"

int ports_list(struct request *request, struct error *err);
int port_open(struct request *request, struct error *err);
int port_close(struct request *request, struct error *err);

/* Opens a port of a sandbox that is known to be the caller's, and gives a new view of it. */
int port_open_private(struct request *request, const char *sandbox_id, int64_t port, json_t **view,
                      struct error *err) MUST_CHECK;
/*
 * Returns a private port's key. Reopening a port or changing its visibility gives the exposure a
 * new id, which invalidates the old key.
 */
struct digest port_key(const char *exposure_id);
