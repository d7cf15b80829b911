/* Restores a VM from a snapshot that has both a disk and memory. */
#pragma once

#include "bus/bus.h"
#include "services/node/vm/vm.h"

/*
 * Creates a VM from the snapshot, and waits for its agent to answer. The guest's programs stay
 * frozen until agent_refresh. Fails with -ENOEXEC if this node cannot run the snapshot's machine.
 */
int vm_restore(struct vm **restored, const char *snapshot_id, bool may_start_lazily,
               struct trace_context trace, struct error *err) MUST_CHECK;
