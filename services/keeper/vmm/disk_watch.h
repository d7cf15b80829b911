/*
 * Watching a VM's disk for writes that the host has failed to make. The kernel reports such a
 * failure once to each descriptor that was open at the time, so the keeper holds one for as long as
 * the VMM runs: it does not matter who else has seen the failure, or has been restarted since.
 */
#pragma once

#include "services/keeper/operations.h"
#include "services/keeper/vmm/vmm.h"

/* Before the guest runs. A VM that has no disk yet is left unwatched. */
void disk_watch(struct vmm *vmm);
/* Once the VMM has ended. */
void disk_unwatch(struct vmm *vmm);

int handle_usage(struct call *call, struct error *err);
