/*
 * Serves health probes at --health-address. /healthz answers as long as the event loop runs.
 * /readyz fails, with the reason, while something that the service needs is unavailable.
 */
#pragma once

#include "lib/error.h"

/* Adds a readiness check. It runs in a fiber for each probe. */
void health_require(int (*check)(struct error *err));
/* Run this as a fiber. It serves forever, or returns at once if the setting is not given. */
void health_serve(void *argument);
