/*
 * Handles every API request: finds its route, authenticates the caller, applies the rate limits,
 * parses the body, calls the handler, and turns a failure into an error response.
 */
#pragma once

#include "services/api/http/server.h"

/* The handler to give to http_serve. */
void router_dispatch(struct http *http);
