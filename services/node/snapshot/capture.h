/* Taking a snapshot of a VM, and handing it to the snapshot service. */
#pragma once

#include "services/node/vm/vm.h"

struct capture_plan {
    const char *snapshot_id;
    bool disk_only;
    bool vmm_ended;     /* its VMM is gone, so there is only the disk */
    bool frozen;        /* the caller has called agent_freeze */
    bool resume;        /* as soon as possible; otherwise the guest is left paused */
    int64_t stopped_us; /* gets how long the guest had to stand still */
};

/*
 * Writes the snapshot's files, unless an earlier run of this service has. The guest should have
 * been asked to flush. After a failure it may be paused. -EUCLEAN: the disk has lost a write.
 */
int capture_write(struct vm *vm, struct capture_plan *plan, struct error *err) MUST_CHECK;
bool capture_is_written(const char *snapshot_id);
/* Returns once the snapshot has got as far as `stage`: SNAPSHOT_SEALED or SNAPSHOT_DURABLE. */
int capture_submit(const char *snapshot_id, const char *org_id, enum event_kind stage,
                   struct trace_context trace, struct error *err) MUST_CHECK;
/* Removes what a capture that was never finished has written. */
void capture_discard(const char *snapshot_id);
