/*
 * What a probe can learn at --health-address. /healthz answers while the service's loop turns, and
 * /readyz says what it is waiting for, if anything.
 */
#pragma once

#include "lib/error.h"

/* Adds something that the service needs. The check runs in a fiber for each probe. */
void health_require(int (*check)(struct error *err));
/* A fiber's whole life; returns at once if the setting is not given. */
void health_serve(void *argument);
