/* Boots a VM from a disk. */
#pragma once

#include "bus/bus.h"
#include "services/node/vm/vm.h"

#define BOOT_TIMEOUT MINUTES(3)

/*
 * Boots a snapshot's disk, and waits for the agent to answer. If `snapshot_id` is NULL the disk is
 * blank, which serves only to test that guests can run.
 */
int vm_boot(struct vm *vm, const char *snapshot_id, struct trace_context trace, int64_t deadline,
            struct error *err) MUST_CHECK;
/* Creates a VM, boots the disk of the snapshot `source`, and runs its start script. */
int vm_boot_from_disk(const char *source, const struct shape *shape, bool may_start_lazily,
                      struct trace_context trace, struct vm **booted, struct error *err) MUST_CHECK;
