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
/*
 * Creates a VM, and boots the disk of the snapshot `source`. If a sandbox awaits the VM, the start
 * script is left for when it has that sandbox's network.
 */
int vm_boot_from_disk(const char *source, const struct shape *shape, bool is_awaited,
                      struct trace_context trace, struct vm **booted, struct error *err) MUST_CHECK;
/*
 * Runs the start script of such a disk. The guest can break its own script, and that must not lock
 * the user out of the disk, so this fails only if the VM ends or the caller is canceled.
 */
int vm_try_start_script(struct vm *vm, struct error *err) MUST_CHECK;
