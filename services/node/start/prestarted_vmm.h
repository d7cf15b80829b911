/*
 * Keeps one VMM started in advance, so that the next restore does not wait for a jail and a
 * process.
 */
#pragma once

#include "services/node/vm/vm.h"

/*
 * Takes the prestarted VMM, if there is one that can restore the snapshot and the snapshot is
 * already on this node. Otherwise returns NULL.
 */
struct vm *prestarted_vmm_take(const char *snapshot_id);
/* Starts a VMM in the background, unless there already is one or the driver cannot prestart. */
void prestarted_vmm_refill(void);
