/* Tracks what a VM has written, to estimate the space needed to suspend it. */
#pragma once

#include "services/node/vm/vm.h"

/*
 * Updates vm->usage from the keeper. If the VM's disk has lost a write, the keeper kills the VMM
 * and this fails with -EUCLEAN.
 */
int usage_sample(struct vm *vm, struct error *err) MUST_CHECK;
/*
 * Takes a sample as usage_sample does, and records it as the snapshot's. Call it after cloning the
 * disk.
 */
int usage_end_capture(struct vm *vm, const char *snapshot_id, struct error *err) MUST_CHECK;
/* Call this after a capture has failed. */
void usage_abandon_capture(struct vm *vm);
/* Records that a snapshot is in object storage. Ignores all but the VM's latest capture. */
void usage_mark_durable(struct vm *vm, const char *snapshot_id);
/* Returns an upper bound on the space needed to suspend the VM, as of the last sample. */
struct space_reserve usage_reserve(const struct vm *vm);
