/*
 * Draining the node before the keeper stops. VMs die with the keeper, so their sandboxes must be
 * suspended first. The node service learns of a drain when it renews the lease, and passes the
 * request on to the scheduler.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/error.h"

/* Returns whether a drain is in progress or complete. */
bool drain_is_requested(void);
/* Records that the node has no sandbox left. It has no effect unless a drain is requested. */
void drain_mark_complete(void);
/* Requests a drain, and waits for it to complete. After a failure the node is used again. */
int drain_node(int64_t deadline, struct error *err) MUST_CHECK;
