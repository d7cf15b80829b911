/*
 * Asks the snapshot service to stage a snapshot: to download it if necessary, and clone its disk
 * for a VM. A lazy VM may start before a large download has ended. Its disk is then incomplete, and
 * cannot be captured yet.
 */
#pragma once

#include "bus/bus.h"
#include "services/node/vm/vm.h"

/*
 * Waits until the VM can start from vm->snapshot_id. The disk is grown to `disk_mib`, unless that
 * is 0.
 */
int stage_snapshot(const struct vm *vm, int64_t disk_mib, struct trace_context trace,
                   struct error *err) MUST_CHECK;
/* Returns the path of a staged snapshot's manifest or modules, which the caller frees. */
char *stage_file_path(const struct vm *vm, const char *name);

/* If the VM's disk is incomplete, waits until it is complete and its snapshot is on this node. */
int stage_complete(struct vm *vm, struct error *err) MUST_CHECK;
/* The same for a VM that has ended, for which the snapshot's memory need not be available. */
int stage_complete_disk(struct vm *vm, struct error *err) MUST_CHECK;
/* Calls stage_complete in a new fiber, which retries until the VM is destroyed. */
void stage_complete_in_background(struct vm *vm);
