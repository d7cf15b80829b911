/*
 * VMs end with the keeper, so one that is to stop first has its sandboxes taken away. The node
 * service learns of that when it renews the lease, and passes it on to the scheduler.
 */
#pragma once

#include "services/keeper/operations.h"

bool leave_is_wanted(void);
void leave_note_vacated(void);
/* Returns once the node has no sandbox. After a failure it takes sandboxes again. */
int leave(int64_t deadline, struct error *err) MUST_CHECK;

int perform_vacate(struct call *call, struct error *err);
