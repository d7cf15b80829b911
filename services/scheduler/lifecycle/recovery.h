/*
 * What becomes of a sandbox whose VM has ended unasked, or never started. It boots again from its
 * own disk, which the node has kept as a snapshot before it reports the end. Only if that disk is
 * gone does it go back to its newest snapshot.
 */
#pragma once

#include "common/vm_end.h"
#include "services/scheduler/lifecycle/transaction.h"

/* Recoveries are counted over this time, so their operations must be kept for it. */
#define RECOVERY_WINDOW "interval '10 minutes'"

struct vm_loss {
    enum vm_end end;
    const char *error_code; /* for the operation that awaits the node, if one does */
    const char *cause;
};

/* Makes the snapshot of its VM's disk what the sandbox will go on from. */
void recover_keep_disk(struct change *change, const char *snapshot_id);
/* Whether that has been done, and the VM's end is yet to be recorded. */
bool recover_has_disk(const struct change *change);
int recover_from_loss(struct change *change, struct vm_loss loss, struct error *err) MUST_CHECK;

/* Whether the sandbox was set back without the disk of that generation, and has not run since. */
bool recover_misses_disk(const struct change *change, int64_t generation);
/* For such a sandbox, when its lost node returns with the disk. */
int recover_return_to_disk(struct change *change, const char *snapshot_id, const char *node_id,
                           struct error *err) MUST_CHECK;
