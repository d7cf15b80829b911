#include "services/scheduler/lifecycle/completion.h"

#include "db/operations.h"
#include "db/snapshots.h"
#include "services/scheduler/lifecycle/fork.h"
#include "services/scheduler/lifecycle/report_rules.h"

int completion_queue_restart(struct change *change, enum operation_kind kind,
                             enum operation_cause cause, const enum vm_end *vm_end,
                             struct error *err)
{
    struct id id = id_new("op_");
    struct scheduled_operation operation = {
        .id = id.text,
        .org_id = change->sandbox.org_id,
        .sandbox_id = change->sandbox.id,
        .kind = kind,
        .cause = cause,
        .goes_first = true,
        .vm_end = vm_end,
    };

    db_operation_schedule(change->transaction->db, &operation);
    return change_reload(change, err);
}

int completion_record(struct change *change, const struct sandbox_report *report, struct error *err)
{
    struct sandbox *sandbox = &change->sandbox;

    if (snapshot_is_of_sandbox(&sandbox->operation.snapshot))
        db_snapshot_mark_ready(change->transaction->db, sandbox->operation.snapshot.id.text);
    switch (report_apply_success(sandbox, report)) {
    case FOLLOW_UP_NONE:
        break;
    case FOLLOW_UP_CREATE_CHILDREN:
        return fork_create_children(change, &sandbox->source, err);
    case FOLLOW_UP_WAKE:
        return completion_queue_restart(change, OP_WAKE, CAUSE_OPENING, NULL, err);
    }
    return 0;
}
