#include "db/scheduler/operations.h"

#include "lib/alloc.h"

void db_operation_schedule(struct db *transaction, const struct scheduled_operation *operation)
{
    db_defer(
        transaction,
        "INSERT INTO operations (id, org_id, sandbox_id, kind, cause) VALUES ($1, $2, $3, $4, $5)",
        operation->id, operation->org_id, operation->sandbox_id,
        operation_kind_name(operation->kind), operation_cause_name(operation->cause));
}

void db_operation_schedule_first(struct db *transaction,
                                 const struct scheduled_operation *operation,
                                 const enum vm_end *vm_end)
{
    db_defer(transaction,
             "INSERT INTO operations (id, position, org_id, sandbox_id, kind, cause, arguments)"
             " OVERRIDING SYSTEM VALUE VALUES ($1, 0, $2, $3, $4, $5,"
             "  jsonb_strip_nulls(jsonb_build_object('vm_end', $6::text)))",
             operation->id, operation->org_id, operation->sandbox_id,
             operation_kind_name(operation->kind), operation_cause_name(operation->cause),
             vm_end ? vm_end_name(*vm_end) : NULL);
}

void db_operation_schedule_move(struct db *transaction, const char *id, const char *sandbox_id,
                                const char *node_id)
{
    db_defer(transaction,
             "INSERT INTO operations (id, org_id, sandbox_id, kind, cause, arguments)"
             " SELECT $1, org_id, id, 'suspend_sandbox', 'closing',"
             "  jsonb_build_object('node_id', node_id, 'moves', true) FROM sandboxes"
             " WHERE id = $2 AND node_id = $3 AND desired <> 'deleted' AND NOT EXISTS ("
             "  SELECT FROM operations WHERE sandbox_id = $2 AND cause = 'closing'"
             "    AND state <> 'succeeded'"
             "    AND (completed_at < now() - interval '5 seconds') IS NOT true)",
             id, sandbox_id, node_id);
}

void db_operation_add_start(struct db_records *starts, const struct operation_start *start)
{
    db_records_add(starts, start->id);
    db_records_set_text(starts, "progress", start->progress);
    db_records_set_boolean(starts, "activates", start->activates);
    db_records_set_text(starts, "prior_state", sandbox_state_name(start->prior_state));
    db_records_set_text(starts, "snapshot_id", start->snapshot_id);
    db_records_set_text(starts, "snapshot_type", snapshot_type_name(start->snapshot_type));
}

void db_operation_save_starts(struct db *transaction, struct db_records *starts)
{
    if (!starts->array)
        return;
    db_defer(transaction,
             "UPDATE operations o SET state = 'running', started_at = clock_timestamp(),"
             "  progress = u.progress, activates = u.activates, prior_state = u.prior_state,"
             "  snapshot_id = u.snapshot_id, snapshot_type = u.snapshot_type"
             " FROM jsonb_to_recordset($2) u (id text, progress text, activates bool,"
             "  prior_state text, snapshot_id text, snapshot_type text)"
             " WHERE o.id = ANY (string_to_array($1, ' ')) AND o.id = u.id",
             starts->keys.data, db_records_json(starts));
}

void db_operation_add_end(struct db_records *ends, const struct operation_end *end)
{
    db_records_add(ends, end->id);
    db_records_set_text(ends, "state", operation_state_name(end->state));
    db_records_set_text(ends, "error_code", end->error_code);
    db_records_set_text(ends, "error", end->error);
    db_records_set_text(ends, "sandbox_state", sandbox_state_name(end->sandbox_state));
    db_records_set_text(ends, "snapshot_id", end->snapshot_id);
    db_records_set_integer(ends, "guest_stopped_us", end->guest_stopped_us);
}

void db_operation_save_ends(struct db *transaction, struct db_records *ends)
{
    if (!ends->array)
        return;
    db_defer(
        transaction,
        "UPDATE operations o SET state = u.state, completed_at = clock_timestamp(),"
        "  progress = coalesce(u.error, u.state), error_code = u.error_code, error = u.error,"
        "  result = CASE u.state WHEN 'succeeded' THEN"
        "    jsonb_build_object('type', 'sandbox', 'sandbox_id', sandbox_id,"
        "      'state', sandbox_state,"
        "      'action', nullif(replace(kind, '_sandbox', ''), 'create'))"
        "    || coalesce(result, jsonb_strip_nulls(jsonb_build_object("
        "      'snapshot_id', u.snapshot_id, 'guest_stopped_us', nullif(guest_stopped_us, 0))))"
        "    END"
        " FROM jsonb_to_recordset($2) u (id text, state text, error_code text, error text,"
        "  sandbox_state text, snapshot_id text, guest_stopped_us bigint)"
        " WHERE o.id = ANY (string_to_array($1, ' ')) AND o.id = u.id",
        ends->keys.data, db_records_json(ends));
}

void db_operation_requeue(struct db *transaction, const char *id)
{
    db_defer(transaction,
             "UPDATE operations SET state = 'queued', started_at = now(),"
             "  progress = 'its node was lost' WHERE id = $1",
             id);
}

void db_operation_set_progress(struct db *transaction, const char *id, const char *progress)
{
    db_defer(transaction, "UPDATE operations SET progress = $2 WHERE id = $1 AND progress <> $2",
             id, progress);
}

void db_operation_set_children(struct db *transaction, const char *id, const char *const *child_ids,
                               const char *snapshot_id, int64_t guest_stopped_us)
{
    AUTO_FREE char *names = db_join_names(child_ids);

    db_defer(transaction,
             "UPDATE operations SET state = 'running', progress = 'starting the copies',"
             "  started_at = coalesce(started_at, clock_timestamp()),"
             "  result = jsonb_strip_nulls(jsonb_build_object('type', 'fork',"
             "    'sandbox_ids', string_to_array($2, ' '), 'snapshot_id', $3::text,"
             "    'guest_stopped_us', nullif($4::bigint, 0))) WHERE id = $1",
             id, names, snapshot_id, DECIMAL(guest_stopped_us));
}

int db_operation_find_unstarted_child(struct db *transaction, const char *fork_id,
                                      struct operation_error_row **row, struct error *err)
{
    return db_query(transaction, operation_error_row, row, err,
                    "SELECT error_code, error FROM operations"
                    " WHERE sandbox_id = ANY (" CHILDREN_OF_FORK ")"
                    "  AND kind = 'create_sandbox' AND state <> 'succeeded'"
                    " ORDER BY completed_at LIMIT 1",
                    fork_id);
}

int db_operation_awaits_child(const char *parent_id, const char *child_id, bool *awaits,
                              struct error *err)
{
    return db_exists(NULL, awaits, err,
                     "SELECT FROM operations WHERE sandbox_id = $1 AND completed_at IS NULL"
                     "  AND result -> 'sandbox_ids' ? $2",
                     parent_id, child_id);
}

int db_operation_count_recoveries(struct db *transaction, const char *sandbox_id, enum vm_end end,
                                  int64_t window_ms, int *count, struct error *err)
{
    return db_count(transaction, count, err,
                    "SELECT FROM operations WHERE sandbox_id = $1 AND arguments ->> 'vm_end' = $2"
                    "  AND created_at > greatest(now() - $3::bigint * interval '1 ms',"
                    "    (SELECT max(started_at) FROM operations WHERE sandbox_id = $1"
                    "      AND activates AND cause IS NULL AND state = 'succeeded'))",
                    sandbox_id, vm_end_name(end), DECIMAL(window_ms));
}

int db_operation_list_waiting_sandboxes(struct id_value_row **rows, struct error *err)
{
    return db_query(NULL, id_value_row, rows, err,
                    "SELECT sandbox_id id FROM operations WHERE completed_at IS NULL"
                    "  AND (coalesce(started_at, created_at) < now() - interval '1 second'"
                    "    OR (state = 'queued' AND progress <> 'queued'))"
                    " GROUP BY sandbox_id ORDER BY min(position) LIMIT 1000");
}

int db_operation_purge_finished(int64_t age_ms, struct error *err)
{
    return db_delete_in_steps(
        err,
        "DELETE FROM operations WHERE " NEXT_STEP_OF(
            "operations", "completed_at < now() - $2::bigint * interval '1 ms'"),
        DECIMAL(age_ms));
}
