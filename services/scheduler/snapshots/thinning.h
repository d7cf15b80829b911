/* The rows of `snapshots`, as a sandbox's operations make and use them. */
#pragma once

#include "services/scheduler/lifecycle/transaction.h"

/* What a VM can start from. */
struct snapshot {
    struct id id;
    const char *type; /* a constant: "full", "disk" or "template" */
};

/* What the sandbox's next VM would start from. */
struct snapshot snapshot_source_of(const struct change *change);
/* As opposed to being a template. */
bool snapshot_is_taken(const struct snapshot *snapshot);

/* Inserts the row that guards a snapshot while the operation in hand takes it. */
void snapshot_begin(struct change *change, const struct snapshot *snapshot);
/* Makes the snapshot that the operation has taken or started from, if any, the sandbox's source. */
void snapshot_adopt(struct change *change, int64_t stopped_us);

/* These two return 1 if they have refused the operation, and so ended it. */

/* The one that the operation names. */
int snapshot_find(struct change *change, struct snapshot *snapshot, struct error *err) MUST_CHECK;
/* Makes the sandbox's source the checkpoint that the operation asks for. */
int snapshot_keep_source(struct change *change, struct error *err) MUST_CHECK;

/* A chore: forgets snapshots that Berth took by itself, ever more of them as they age. */
int snapshots_thin(struct error *err);
