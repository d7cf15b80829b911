/* Records that a node has done its part of an operation, and starts whatever follows from that. */
#pragma once

#include "common/vm_end.h"
#include "services/scheduler/lifecycle/transaction.h"

/*
 * Queues an operation that makes the sandbox run again. It goes ahead of the queued operations,
 * since those were meant for a running sandbox. `vm_end` is NULL unless this is a recovery.
 */
int completion_queue_restart(struct change *change, enum operation_kind kind,
                             enum operation_cause cause, const enum vm_end *vm_end,
                             struct error *err) MUST_CHECK;
/* Records a report that means REPORT_OPERATION_DONE. */
int completion_record(struct change *change, const struct sandbox_report *report, struct error *err)
    MUST_CHECK;
