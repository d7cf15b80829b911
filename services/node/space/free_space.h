/*
 * The latest measurement of the node's free space, and the checks that depend on it. The node
 * reserves enough space to suspend every sandbox that it runs. monitor/space_monitor.c takes the
 * measurements.
 */
#pragma once

#include "common/storage/space.h"
#include "services/node/vm/vm.h"

/* Writes are slowed once less than this is left. */
#define SLOW_BELOW MIB(768)
/* What a sandbox may write during a shortage, unless the store is nearly full. */
#define WRITE_ALLOWANCE MIB(32)

/*
 * Measures the free space. `reserve` is what all VMs need, and `blocked_bytes` is the part of its
 * `store_bytes` for VMs that are over their allowance.
 */
int space_update(struct space_reserve reserve, int64_t blocked_bytes, struct error *err) MUST_CHECK;
/*
 * Returns the latest measurement, which is zeroed until the first. The pointer is always the same.
 */
const struct space *space_latest(void);

/* Returns why the VM's writes are blocked, or NULL if they are not. */
const char *space_block_reason(const struct vm *vm);
/* Returns why the node has no space for another sandbox, or NULL if it has. */
const char *space_shortage_reason(void);

/*
 * Waits until the store has grown enough for a capture. If the VM will keep running afterwards,
 * fails with -ENOSPC rather than use space that other sandboxes need.
 */
int space_prepare_capture(struct vm *vm, bool keeps_running, struct error *err) MUST_CHECK;
/*
 * Fails with -ENOSPC if the VM must not be paused. A pause lets a blocked VM's pending writes
 * through, so repeated pauses could fill the store.
 */
int space_check_pause(const struct vm *vm, struct error *err) MUST_CHECK;
