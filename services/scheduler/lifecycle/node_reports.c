#include "services/scheduler/lifecycle/node_reports.h"

#include "db/nodes.h"
#include "services/scheduler/lifecycle/batching.h"
#include "services/scheduler/lifecycle/completion.h"
#include "services/scheduler/lifecycle/operations.h"
#include "services/scheduler/lifecycle/recovery.h"
#include "services/scheduler/lifecycle/report_rules.h"

static int recover_vm(struct change *change, const struct sandbox_report *report, struct error *err)
{
    struct vm_loss loss = {
        .end = vm_end_parse(report->vm_end),
        .error_code = report->error_code,
        .cause = report->error ?: "the VM has ended",
    };

    report_note_machine(&change->sandbox, report);
    return recovery_from_vm_loss(change, &loss, err);
}

int node_reports_apply(struct change *change, const char *node_id,
                       const struct sandbox_report *report, struct error *err)
{
    switch (report_classify(&change->sandbox, node_id, report)) {
    case REPORT_IS_STALE:
    case REPORT_IS_REPEAT:
        break;
    case REPORT_OPERATION_DONE:
        return completion_record(change, report, err);
    case REPORT_OPERATION_FAILED:
        report_apply_failure(&change->sandbox, report);
        break;
    case REPORT_VM_LOST:
        return recover_vm(change, report, err);
    }
    return 0;
}

/*
 * When a sandbox leaves a node, a trigger updates the node's row. Two batches that did that for
 * several nodes in different orders would deadlock, so the rows are locked in order first.
 */
static void lock_nodes_being_left(struct transaction *transaction)
{
    AUTO_LIST struct list node_ids = {0};

    for (struct change *change = NULL; transaction_next(transaction, &change);) {
        const struct sandbox_report *report = change->event->body;

        if (sandbox_is_on_node(&change->sandbox) && !sandbox_state_has_vm(report->state))
            list_add(&node_ids, change->sandbox.node_id.text);
    }
    if (node_ids.count > 1)
        db_node_lock_in_order(transaction->db, list_array(&node_ids));
}

static int apply_reports(struct transaction *transaction, struct error *err)
{
    lock_nodes_being_left(transaction);
    for (struct change *change = NULL; transaction_next(transaction, &change);)
        if (!change->retry_alone)
            TRY(node_reports_apply(change, change->event->scope.text, change->event->body, err));
    return operations_advance(transaction, err);
}

int node_reports_handle_event(struct bus_event *event, struct error *err)
{
    static struct batch_queue queue = BATCH_QUEUE(queue, apply_reports);
    const struct sandbox_report *report = event->body;

    return batching_submit(&queue, report->sandbox_id, event, err);
}
