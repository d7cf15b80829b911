/*
 * Measures the node's free space, and protects the reserve for suspending sandboxes. During a
 * shortage it blocks the writes of any sandbox that keeps writing, using the VMM's disk throttle.
 * Those writes wait rather than fail, and the sandbox's state does not change.
 */
#pragma once

#include "bus/bus.h"

/* A fiber's entry point. */
void space_monitor_loop(void *argument);
/* Handles snapshot.durable. */
int space_monitor_handle_durable(struct bus_event *event, struct error *err);
