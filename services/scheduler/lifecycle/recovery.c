#include "services/scheduler/lifecycle/recovery.h"

#include "db/operations.h"
#include "db/snapshots.h"
#include "services/scheduler/lifecycle/completion.h"

static int load_facts(struct change *change, enum vm_end end, struct recovery_facts *facts,
                      struct error *err)
{
    struct db *db = change->transaction->db;
    const struct sandbox *sandbox = &change->sandbox;
    AUTO_ROWS struct snapshot_location_row *capture = NULL;

    TRY(db_snapshot_find_location(db, sandbox->operation.snapshot.id.text, &capture, err));
    facts->capture_is_durable = capture && capture->durable;
    TRY(db_snapshot_is_unreachable(db, sandbox->source.id.text, &facts->source_is_unreachable,
                                   err));
    return db_operation_count_recoveries(db, sandbox->id, end, RECOVERY_WINDOW,
                                         &facts->recent_recoveries, err);
}

void recovery_notify_user(struct change *change, const char *cause, bool from_disk)
{
    const struct sandbox *sandbox = &change->sandbox;
    AUTO_FREE char *valid_cause = text_to_valid_utf8(cause);
    struct sandbox_recovery_note note = {
        .cause = valid_cause,
        .source = from_disk ? "disk" : "snapshot",
        .lost = from_disk ? "its processes, and writes that it had not synced"
                          : "everything since the snapshot was taken",
        .snapshot_id = sandbox->source.id.text,
    };

    db_sandbox_note_recovery(change->transaction->db, sandbox->id, &note);
    change_publish(change, SANDBOX_RECOVERED, sandbox->id,
                   MESSAGE(recovery, .sandbox_id = sandbox->id, .snapshot_id = note.snapshot_id,
                           .cause = note.cause, .source = note.source));
}

/*
 * A suspend clears the end of the sandbox's term (E2B's timeout). After a recovery it must stand,
 * or a guest could extend its term by rebooting.
 */
static void keep_term(struct change *change)
{
    transaction_save(change->transaction);
    db_sandbox_set_term_end(change->transaction->db, change->sandbox.id, change->row->term_ends_at);
}

int recovery_from_vm_loss(struct change *change, const struct vm_loss *loss, struct error *err)
{
    struct sandbox *sandbox = &change->sandbox;
    struct recovery_facts facts;

    TRY(load_facts(change, loss->end, &facts, err));

    struct recovery_decision decision = recovery_decide(sandbox, loss->end, &facts);
    if (decision.outcome == RECOVERY_COMPLETE_OPERATION)
        return completion_record(change, &(struct sandbox_report){.state = sandbox->desired}, err);
    recovery_apply(sandbox, loss, &decision);
    if (decision.notifies_user)
        recovery_notify_user(change, loss->cause, decision.from_disk);
    if (decision.outcome == RECOVERY_SUSPEND && decision.was_running)
        keep_term(change);
    if (decision.restarts)
        return completion_queue_restart(change, OP_RESTORE, CAUSE_RECOVERY, &loss->end, err);
    return 0;
}

/*
 * A snapshot that is not durable is out of reach on the lost node. A disk that the node had just
 * saved stays the source all the same, because the node will not offer it a second time.
 */
static int fall_back_to_durable_source(struct change *change, struct error *err)
{
    struct sandbox *sandbox = &change->sandbox;
    AUTO_ROWS struct durable_source_row *durable = NULL;

    if (sandbox->last_disk == LAST_DISK_KEPT)
        return 0;
    TRY(db_snapshot_find_durable_source(change->transaction->db, sandbox->id, &durable, err));
    if (durable)
        sandbox_set_source(sandbox, &(struct snapshot){id_copy(durable->id), durable->type},
                           sandbox->last_disk);
    return 0;
}

int recovery_from_node_loss(struct change *change, struct error *err)
{
    struct sandbox *sandbox = &change->sandbox;
    char cause[128];
    struct vm_loss loss = {VM_END_HOST, "service_unavailable", cause};

    switch (recovery_decide_node_loss(sandbox)) {
    case NODE_LOSS_COMPLETE_DELETE:
        sandbox_complete_operation(sandbox, STATE_DELETED);
        break;
    case NODE_LOSS_REQUEUE:
        sandbox_requeue_operation(sandbox);
        break;
    case NODE_LOSS_RECOVER:
        FORMAT(cause, "its node, %s, was lost", sandbox->node_id.text);
        TRY(fall_back_to_durable_source(change, err));
        return recovery_from_vm_loss(change, &loss, err);
    }
    return 0;
}
