/*
 * VMs end with the keeper, so one that is to stop first has its sandboxes taken away. The node
 * service learns of that when it renews the lease, and passes it on to the scheduler.
 */
#pragma once

#include "services/keeper/operations.h"

bool drain_is_requested(void);
void drain_mark_complete(void);
/* Returns once the node has no sandbox. After a failure it takes sandboxes again. */
int drain_node(int64_t deadline, struct error *err) MUST_CHECK;

int handle_vacate(struct call *call, struct error *err);
