/*
 * Captures a VM, which means writing a snapshot's files, and submits the result to the snapshot
 * service to be sealed and uploaded.
 */
#pragma once

#include "bus/bus.h"
#include "services/node/vm/vm.h"

struct capture_plan {
    const char *snapshot_id;
    bool disk_only;
    bool vmm_ended;     /* the VMM has ended, so only the disk is left */
    bool frozen;        /* the caller has already called agent_freeze */
    bool resume;        /* resume the guest as soon as possible, instead of leaving it paused */
    int64_t stopped_us; /* set to how long the guest was paused */
};

/*
 * Writes the snapshot's files, unless they are already written. The caller should first ask the
 * guest to flush. After a failure the VM may be paused. Fails with -EUCLEAN if the disk has lost a
 * write.
 */
int capture_write(struct vm *vm, struct capture_plan *plan, struct error *err) MUST_CHECK;
/* Returns whether all of the snapshot's files have been written, whether or not it is sealed. */
bool capture_is_written(const char *snapshot_id);
/*
 * Publishes snapshot.captured, and waits for the event `until`, which is SNAPSHOT_SEALED or
 * SNAPSHOT_DURABLE.
 */
int capture_submit(const char *snapshot_id, const char *org_id, enum event_kind until,
                   struct trace_context trace, struct error *err) MUST_CHECK;
/* Removes the files of an incomplete capture. A complete one is kept. */
void capture_discard(const char *snapshot_id);
