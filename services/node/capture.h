/* Taking a snapshot of a VM. */
#pragma once

#include "services/node/vm.h"

/* Returns once the snapshot is sealed in the store, and leaves the VM paused. */
int capture_vm(struct vm *vm, const char *snapshot_id, struct lineage lineage, struct error *err)
    MUST_CHECK;
