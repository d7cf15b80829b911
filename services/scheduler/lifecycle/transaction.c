#include "services/scheduler/lifecycle/transaction.h"

#include "db/operations.h"
#include "db/server.h"
#include "db/snapshots.h"
#include "lib/alloc.h"
#include "services/scheduler/placement/retry.h"

/* An event that will be published after the commit. It owns its body. */
struct pending_event {
    struct publication publication;
    struct id subject_id;
};

/* The rows that one call of transaction_save writes. */
struct pending_writes {
    struct db_records sandboxes, started_operations, ended_operations;
};

static void load_operation(struct operation *operation, const struct sandbox_lifecycle_row *row)
{
    *operation = (struct operation){
        .id = row->op_id,
        .kind = row->op_kind,
        .cause = row->op_cause,
        .state = row->op_state,
        .age_ms = row->op_age_ms,
        .snapshot_name = row->op_snapshot_name,
        .closing_node_id = row->op_closing_node_id,
        .moves = row->op_moves,
        .fork_count = row->op_fork_count,
        .prior_state = row->op_prior_state,
        .starts_vm = row->op_activates,
        .snapshot = {id_copy(row->op_snapshot_id), row->op_snapshot_type},
        .has_children = row->op_has_children,
    };
}

static void load(struct change *change, const struct sandbox_lifecycle_row *row)
{
    change->sandbox = (struct sandbox){
        .id = row->id,
        .org_id = row->org_id,
        .shape = {row->vcpu, row->memory_mib, row->disk_mib},
        .network_policy = row->network_policy,
        .is_for_build = row->is_for_build,
        .state = row->state,
        .desired = row->desired,
        .revision = row->revision,
        .generation = row->generation,
        .timeline = row->timeline,
        .source = {id_copy(row->source), row->source_type},
        .last_disk = row->last_disk,
        .node_id = id_copy(row->node_id),
        .node_instance_id = id_copy(row->node_instance_id),
        .node_is_closed = row->node_is_closed,
        .runtime = row->runtime,
        .accelerator = row->accelerator,
        .machine = row->machine,
        .auto_wake = row->auto_wake,
        .wakes_with = id_copy(row->wakes_with),
        .has_more_operations = row->has_more_operations,
        .delete_is_queued = row->delete_is_queued,
    };
    FORMAT(change->sandbox.failure, "%s", row->failure ?: "");
    load_operation(&change->sandbox.operation, row);
    change->row = row;
    change->needs_reload = change->is_decided = false;
    /* A fork locks its organization to check the quota. */
    change->retry_alone = change->transaction->is_batch && row->op_kind == OP_FORK;
}

/* Takes ownership of `rows`. */
static void add_changes(struct transaction *transaction, struct sandbox_lifecycle_row *rows)
{
    list_add(&transaction->row_arrays, rows);
    transaction->count = db_row_count(rows);
    transaction->changes = xcalloc(transaction->count + 1, sizeof(struct change));
    for (size_t i = 0; i < transaction->count; i++) {
        transaction->changes[i].transaction = transaction;
        load(&transaction->changes[i], &rows[i]);
    }
}

int transaction_begin(struct transaction *transaction, const char *sandbox_id,
                      const struct bus_event *event, struct change **change, struct error *err)
{
    AUTO_ROWS struct sandbox_lifecycle_row *row = NULL;

    TRY(db_begin(&transaction->db, err));
    TRY(db_sandbox_lock_lifecycle(transaction->db, sandbox_id, &row, err));
    add_changes(transaction, TAKE(row));
    *change = transaction->count > 0 ? transaction->changes : NULL;
    if (*change)
        (*change)->event = event;
    return 0;
}

int transaction_begin_batch(struct transaction *transaction, const char *const *sandbox_ids,
                            struct error *err)
{
    AUTO_ROWS struct sandbox_lifecycle_row *rows = NULL;

    transaction->is_batch = true;
    TRY(db_begin(&transaction->db, err));
    /* Rows of nodes and snapshots cannot be skipped, and waiting would stall the queue. */
    db_server_limit_lock_wait(transaction->db);
    TRY(db_sandbox_try_lock_lifecycles(transaction->db, sandbox_ids, &rows, err));
    add_changes(transaction, TAKE(rows));
    return 0;
}

bool transaction_next(struct transaction *transaction, struct change **change)
{
    *change = *change ? *change + 1 : transaction->changes;
    return *change < transaction->changes + transaction->count;
}

static struct trace_context trace_of(const struct change *change)
{
    return (struct trace_context){change->sandbox.operation.id,
                                  event_trace_context(change->event).cause_id,
                                  change->sandbox.org_id};
}

void change_publish(struct change *change, enum event_kind kind, const char *subject_id,
                    struct message body)
{
    struct pending_event *event = NEW(struct pending_event);

    event->subject_id = id_copy(subject_id);
    event->publication = (struct publication){
        .kind = kind,
        .id = event->subject_id.text,
        .trace = trace_of(change),
        .body = {body.type, record_copy(body)},
    };
    list_add(&change->transaction->outbox, event);
}

static void save_sandbox(struct change *change, struct pending_writes *writes)
{
    const struct sandbox *sandbox = &change->sandbox;
    struct sandbox_lifecycle_update update = {
        .id = sandbox->id,
        .state = sandbox->state,
        .desired = sandbox->desired,
        .failure = sandbox->failure,
        .revision = sandbox->revision,
        .generation = sandbox->generation,
        .timeline = sandbox->timeline,
        .node_id = sandbox->node_id.text,
        .runtime = sandbox->runtime,
        .accelerator = sandbox->accelerator,
        .machine = sandbox->machine,
        .source = sandbox->source.id.text,
        .source_type = sandbox->source.type,
        .last_disk = sandbox->last_disk,
        .auto_wake = sandbox->auto_wake,
        .wakes_with = sandbox->wakes_with.text,
        .sets_updated_at = sandbox->unsaved.state,
        .restarts_idle_timers = sandbox->unsaved.access,
    };

    db_sandbox_add_lifecycle_update(&writes->sandboxes, &update);
    if (sandbox->state == STATE_DELETED)
        db_snapshot_forget_unlabelled(change->transaction->db, sandbox->id);
    if (change->row->node_id && !sandbox_is_on_node(sandbox))
        change->transaction->frees_capacity = true;
}

static void save_started_operation(struct change *change, struct pending_writes *writes)
{
    const struct operation *operation = &change->sandbox.operation;
    struct operation_start start = {
        .id = operation->id,
        .progress = sandbox_state_name(change->sandbox.state),
        .activates = operation->starts_vm,
        .prior_state = operation->prior_state,
        .snapshot_id = operation->snapshot.id.text,
        .snapshot_type = operation->snapshot.type,
    };

    db_operation_add_start(&writes->started_operations, &start);
    change->sends_spec = true;
}

static void save_ended_operation(struct change *change, struct pending_writes *writes)
{
    struct sandbox *sandbox = &change->sandbox;
    const struct operation *operation = &sandbox->operation;
    AUTO_FREE char *error = *operation->error ? text_to_valid_utf8(operation->error) : NULL;
    struct operation_end end = {
        .id = operation->id,
        .state = operation->state,
        .error_code = *operation->error_code ? operation->error_code : NULL,
        .error = error,
        .sandbox_state = sandbox->state,
        .snapshot_id = operation->result_snapshot_id.text,
        .guest_stopped_us = operation->guest_stopped_us,
    };
    struct operation_outcome outcome = {
        .operation_id = operation->id,
        .sandbox_id = sandbox->id,
        .kind = operation->kind,
        .state = operation->state,
        .error_code = end.error_code,
        .error = error,
        .parent_id = change->row->parent_id,
    };

    db_operation_add_end(&writes->ended_operations, &end);
    if (operation->state != OP_STATE_SUCCEEDED && snapshot_is_of_sandbox(&operation->snapshot))
        db_snapshot_mark_failed(change->transaction->db, operation->snapshot.id.text, error);
    change_publish(change, OPERATION_FINISHED, operation->id,
                   MESSAGE_OF(operation_outcome, &outcome));

    /* An operation that was added since the load has a sandbox.requested event of its own. */
    change->needs_reload = sandbox->has_more_operations;
    sandbox->operation = (struct operation){0};
}

static void save_operation(struct change *change, struct pending_writes *writes)
{
    if (sandbox_operation_has_ended(&change->sandbox))
        save_ended_operation(change, writes);
    else if (change->sandbox.operation.state == OP_STATE_RUNNING)
        save_started_operation(change, writes);
    else
        db_operation_requeue(change->transaction->db, change->sandbox.operation.id);
}

void transaction_save(struct transaction *transaction)
{
    struct pending_writes writes = {0};

    for (struct change *change = NULL; transaction_next(transaction, &change);) {
        if (change->sandbox.unsaved.operation)
            save_operation(change, &writes);
        if (change->sandbox.unsaved.columns)
            save_sandbox(change, &writes);
        change->sandbox.unsaved = (struct unsaved_changes){0};
    }
    db_sandbox_save_lifecycles(transaction->db, &writes.sandboxes);
    db_operation_save_starts(transaction->db, &writes.started_operations);
    db_operation_save_ends(transaction->db, &writes.ended_operations);
    db_records_done(&writes.sandboxes);
    db_records_done(&writes.started_operations);
    db_records_done(&writes.ended_operations);
}

int change_reload(struct change *change, struct error *err)
{
    struct transaction *transaction = change->transaction;
    AUTO_ROWS struct sandbox_lifecycle_row *row = NULL;

    transaction_save(transaction);
    TRY(db_sandbox_load_lifecycle(transaction->db, change->sandbox.id, &row, err));
    load(change, row);
    list_add(&transaction->row_arrays, TAKE(row));
    return 0;
}

void change_request_operation(struct change *change, const char *sandbox_id,
                              enum operation_kind kind, enum operation_cause cause)
{
    struct id id = id_new("op_");
    struct scheduled_operation operation = {
        .id = id.text,
        .org_id = change->sandbox.org_id,
        .sandbox_id = sandbox_id,
        .kind = kind,
        .cause = cause,
    };

    db_operation_schedule(change->transaction->db, &operation);
    change_publish(change, SANDBOX_REQUESTED, sandbox_id,
                   MESSAGE(sandbox_request, .sandbox_id = sandbox_id, .operation_id = id.text,
                           .kind = kind, .cause = operation_cause_name(cause)));
}

static void send_command(const struct change *change)
{
    const struct sandbox *sandbox = &change->sandbox;
    struct sandbox_spec spec = sandbox_spec_for_node(sandbox);

    bus_publish((struct publication){
        .kind = sandbox_awaits_new_vm(sandbox) ? SANDBOX_PLACED : SANDBOX_CHANGED,
        .id = sandbox->id,
        .trace = trace_of(change),
        .body = MESSAGE_OF(sandbox_spec, &spec),
        .scope = sandbox->node_id.text,
    });
}

int transaction_commit(struct transaction *transaction, struct error *err)
{
    transaction_save(transaction);
    TRY(db_commit(&transaction->db, err));
    for (size_t i = 0; i < transaction->outbox.count; i++)
        bus_publish(((struct pending_event *)transaction->outbox.items[i])->publication);
    for (struct change *change = NULL; transaction_next(transaction, &change);)
        if (change->sends_spec && *change->sandbox.node_instance_id.text)
            send_command(change);
    if (transaction->frees_capacity)
        placement_retry_now();
    return 0;
}

void transaction_done(struct transaction *transaction)
{
    db_rollback(&transaction->db);
    for (size_t i = 0; i < transaction->outbox.count; i++)
        record_free(
            ((struct pending_event *)transaction->outbox.items[i])->publication.body.record);
    list_done_owning(&transaction->outbox);
    for (size_t i = 0; i < transaction->row_arrays.count; i++)
        release_rows(&transaction->row_arrays.items[i]);
    list_done(&transaction->row_arrays);
    free(transaction->changes);
}
