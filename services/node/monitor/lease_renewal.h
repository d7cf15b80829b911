/* Requests the node's lease from the scheduler, and passes each grant on to the keeper. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

/*
 * Waits for the first grant, and keeps renewing the lease in the background. `draining` says
 * whether the keeper is already waiting to stop.
 */
int lease_renewal_start(bool draining, struct error *err) MUST_CHECK;
