#include "services/scheduler/lifecycle/operations.h"

#include "common/network/policy_edit.h"
#include "db/operations.h"
#include "db/snapshots.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "services/scheduler/failure_detector.h"
#include "services/scheduler/lifecycle/batching.h"
#include "services/scheduler/lifecycle/fork.h"
#include "services/scheduler/lifecycle/transitions.h"
#include "services/scheduler/placement/placement.h"

/* A delete that its node has not confirmed succeeds anyway after this long. */
#define DELETE_TIMEOUT MINUTES(15)

/* An operation that needs a node for a new VM. Nodes are chosen for all of a batch at once. */
struct pending_start {
    struct change *change;
    struct transition_decision decision;
    struct placement placement;
};

/* The edit is applied only now, to the policy that the earlier operations have left. */
static int edit_network_policy(struct change *change, struct error *err)
{
    struct sandbox *sandbox = &change->sandbox;
    json_auto_t *policy = json_parse(sandbox->network_policy);
    json_auto_t *edited = NULL;
    struct error refusal;

    if (policy_edit_apply(policy, change->row->op_policy_edit, &edited, &refusal) < 0) {
        sandbox_fail_operation(sandbox, "conflict", "%s", refusal.message);
        return 0;
    }
    db_sandbox_set_network_policy(change->transaction->db, sandbox->id, edited);
    return change_reload(change, err);
}

/* Applies the operation's arguments to the sandbox's record, or fails the operation. */
static int update_record(struct change *change, struct error *err)
{
    struct sandbox *sandbox = &change->sandbox;
    const char *name = change->row->op_unique_name;
    bool is_taken = false, applied;

    if (change->row->op_policy_edit)
        return edit_network_policy(change, err);
    if (change->row->op_policy_has_changed) {
        sandbox_fail_operation(sandbox, "failed_precondition",
                               "the network policy has changed since it was read");
        return 0;
    }
    if (name)
        TRY(db_sandbox_name_is_taken(change->transaction->db, sandbox->id, name, &is_taken, err));
    if (is_taken) {
        sandbox_fail_operation(sandbox, "conflict",
                               "a sandbox is named '%s' already; delete it, or choose another name",
                               name);
        return 0;
    }
    TRY(db_sandbox_apply_arguments(change->transaction->db, sandbox->id, sandbox->operation.id,
                                   &applied, err));
    if (applied)
        return change_reload(change, err);
    sandbox_fail_operation(sandbox, "conflict",
                           "only a stopped sandbox can be resized, and this one is %s",
                           sandbox_state_name(sandbox->state));
    return 0;
}

/* Looks up the snapshot that the operation names, or fails the operation. */
static int find_named_snapshot(struct change *change, struct snapshot *snapshot, struct error *err)
{
    struct sandbox *sandbox = &change->sandbox;
    const char *name = sandbox->operation.snapshot_name;
    AUTO_ROWS struct named_snapshot_row *row = NULL;

    TRY(db_snapshot_lock_named(change->transaction->db, sandbox->id, name, &row, err));
    if (!row)
        sandbox_fail_operation(sandbox, "not_found", "sandbox %s has no snapshot '%s'", sandbox->id,
                               name);
    else if (!row->has_sandbox_size && row->type != SNAPSHOT_TYPE_DISK)
        sandbox_fail_operation(sandbox, "conflict",
                               "the sandbox has been resized since %s; create a new one from that",
                               row->id);
    else
        *snapshot = (struct snapshot){id_copy(row->id), row->type};
    return 0;
}

static void start_capture(struct change *change, const struct transition_decision *decision)
{
    struct sandbox *sandbox = &change->sandbox;
    struct snapshot snapshot = {id_new("snap_"), decision->snapshot.type};

    db_sandbox_note_capture(change->transaction->db, sandbox->id);
    db_snapshot_begin(change->transaction->db, snapshot.id.text, snapshot.type,
                      sandbox->operation.id);
    sandbox_send_operation(sandbox, decision->interim, decision->goal, &snapshot);
}

static int reuse_snapshot(struct change *change, struct error *err)
{
    struct sandbox *sandbox = &change->sandbox;
    bool found;

    TRY(db_snapshot_make_checkpoint(change->transaction->db, sandbox->source.id.text,
                                    sandbox->operation.id, &found, err));
    if (!found) {
        sandbox_fail_operation(sandbox, "conflict",
                               "the sandbox's latest snapshot, %s, has been deleted or has another "
                               "label; run the sandbox to take a new snapshot",
                               sandbox->source.id.text);
        return 0;
    }
    sandbox->operation.result_snapshot_id = sandbox->source.id;
    sandbox_complete_operation(sandbox, STATE_NONE);
    return 0;
}

static struct pending_start *pending_start_new(struct change *change,
                                               const struct transition_decision *decision)
{
    const struct sandbox *sandbox = &change->sandbox;
    struct pending_start *start = NEW(struct pending_start);
    /* A sandbox that Berth itself brings back was within the quota when it last ran. */
    bool checks_quota = change->row->org_has_quota && sandbox->operation.cause == CAUSE_NONE;

    start->change = change;
    start->decision = *decision;
    start->placement = (struct placement){
        .sandbox_id = sandbox->id,
        .shape = sandbox->shape,
        .source = start->decision.snapshot.id.text,
        .source_type = decision->snapshot.type,
        .last_machine = sandbox->machine,
        .quota_org_id = checks_quota ? sandbox->org_id : NULL,
        .waited_ms = sandbox->operation.age_ms,
    };
    return start;
}

/* If the operation needs a node to be chosen, this adds a pending_start to `starts` instead. */
static int start_operation(struct change *change, struct list *starts, struct error *err)
{
    struct sandbox *sandbox = &change->sandbox;
    struct transition_decision decision = transition_decide(sandbox);

    if (decision.updates_record)
        TRY(update_record(change, err));
    if (decision.needs_named_snapshot)
        TRY(find_named_snapshot(change, &decision.snapshot, err));
    if (sandbox_operation_has_ended(sandbox))
        return 0;

    switch (decision.action) {
    case ACTION_WAIT:
        break;
    case ACTION_REFUSE:
        sandbox_fail_operation(sandbox, "conflict", "%s", decision.refusal);
        break;
    case ACTION_CANCEL:
        sandbox_cancel_operation(sandbox);
        break;
    case ACTION_COMPLETE:
        sandbox_complete_operation(sandbox, decision.goal);
        break;
    case ACTION_SEND:
        sandbox_send_operation(sandbox, decision.interim, decision.goal, NULL);
        break;
    case ACTION_CAPTURE:
        start_capture(change, &decision);
        break;
    case ACTION_START_VM:
        if (sandbox_is_on_node(sandbox))
            sandbox_send_new_vm(sandbox, decision.interim, &decision.snapshot);
        else
            list_add(starts, pending_start_new(change, &decision));
        break;
    case ACTION_REUSE_SNAPSHOT:
        return reuse_snapshot(change, err);
    case ACTION_CREATE_CHILDREN:
        return fork_create_children(change, &decision.snapshot, err);
    case ACTION_AWAIT_CHILDREN:
        return fork_check_children(change, err);
    }
    return 0;
}

static void apply_placement(const struct pending_start *start)
{
    const struct placement *placement = &start->placement;
    struct change *change = start->change;
    struct sandbox *sandbox = &change->sandbox;

    switch (placement->result) {
    case PLACEMENT_UNDECIDED:
        change->retry_alone = true;
        break;
    case PLACEMENT_FOUND:
        sandbox->node_id = placement->node_id;
        sandbox->node_instance_id = placement->node_instance_id;
        sandbox_send_new_vm(sandbox, start->decision.interim, &start->decision.snapshot);
        break;
    case PLACEMENT_WAIT:
        db_operation_set_progress(change->transaction->db, sandbox->operation.id,
                                  "waiting for room on a node");
        break;
    case PLACEMENT_NO_CAPACITY:
        sandbox_fail_placement(sandbox, "capacity_unavailable", placement->refusal);
        break;
    case PLACEMENT_OVER_QUOTA:
        sandbox_fail_placement(sandbox, "quota_exceeded", placement->refusal);
        break;
    }
}

static int start_new_vms(struct transaction *transaction, const struct list *starts,
                         struct error *err)
{
    AUTO_LIST struct list placements = {0};

    for (size_t i = 0; i < starts->count; i++)
        list_add(&placements, &((struct pending_start *)starts->items[i])->placement);
    if (transaction->is_batch)
        TRY(placement_choose_without_waiting(transaction->db, &placements, err));
    else
        TRY(placement_choose(transaction->db, placements.items[0], err));
    for (size_t i = 0; i < starts->count; i++)
        apply_placement(starts->items[i]);
    return 0;
}

/* Deals with one operation of each sandbox. */
static int advance_once(struct transaction *transaction, struct error *err)
{
    AUTO_OWNING_LIST struct list starts = {0};

    for (struct change *change = NULL; transaction_next(transaction, &change);) {
        if (change->needs_reload)
            TRY(change_reload(change, err));
        if (!change->is_decided && !change->retry_alone)
            TRY(start_operation(change, &starts, err));
        change->is_decided = true;
    }
    return starts.count > 0 ? start_new_vms(transaction, &starts, err) : 0;
}

int operations_advance(struct transaction *transaction, struct error *err)
{
    bool has_more = true;

    transaction_save(transaction);
    while (has_more) {
        TRY(advance_once(transaction, err));
        transaction_save(transaction);
        has_more = false;
        for (struct change *change = NULL; transaction_next(transaction, &change);)
            has_more |= change->needs_reload;
    }
    return 0;
}

int operations_handle_request(struct bus_event *event, struct error *err)
{
    static struct batch_queue queue = BATCH_QUEUE(queue, operations_advance);

    return batching_submit(&queue, event->subject_id.text, event, err);
}

int operations_handle_finished(struct bus_event *event, struct error *err)
{
    const struct operation_outcome *outcome = event->body;
    bool parent_is_waiting;

    if (!outcome->parent_id || (outcome->kind != OP_CREATE && outcome->kind != OP_DELETE))
        return 0;
    TRY(db_operation_awaits_child(outcome->parent_id, outcome->sandbox_id, &parent_is_waiting,
                                  err));
    if (!parent_is_waiting)
        return 0;
    return batching_run_alone(operations_advance, outcome->parent_id, event, err);
}

/*
 * Silence proves nothing about what a node has done, so an operation waits until the node reports
 * or is declared lost. Only a delete can time out: if the node comes back with the VM, the VM is
 * revoked.
 */
static void wait_for_node(struct change *change)
{
    struct sandbox *sandbox = &change->sandbox;
    const char *progress = sandbox_state_name(sandbox->state);

    if (sandbox->desired == STATE_DELETED && sandbox->operation.age_ms > DELETE_TIMEOUT &&
        failure_detector_has_seen_all_losses()) {
        sandbox_complete_operation(sandbox, STATE_DELETED);
        return;
    }
    if (!change->row->node_is_alive)
        progress = "waiting for its node, which does not answer; see the node's log";
    db_operation_set_progress(change->transaction->db, sandbox->operation.id, progress);
}

static int resend(struct transaction *transaction, struct error *err)
{
    for (struct change *change = NULL; transaction_next(transaction, &change);) {
        if (sandbox_awaits_node(&change->sandbox))
            wait_for_node(change);
        change->sends_spec = true;
    }
    return operations_advance(transaction, err);
}

int operations_resend(const char *sandbox_id, struct error *err)
{
    return batching_run_alone(resend, sandbox_id, NULL, err);
}

int operations_retry_unfinished(struct error *err)
{
    AUTO_ROWS struct id_value_row *sandboxes = NULL;

    TRY(db_operation_list_waiting_sandboxes(&sandboxes, err));
    for (size_t i = 0; i < db_row_count(sandboxes); i++)
        if (operations_resend(sandboxes[i].id, err) < 0)
            log_warning("%s: %s", sandboxes[i].id, err->message);
    return 0;
}
