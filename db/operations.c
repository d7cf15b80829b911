#include "db/operations.h"

#include "db/purge.h"
#include "lib/alloc.h"

#define SELECT_EVENTS \
    "SELECT id operation_id, position, sequence, completed_at IS NOT NULL has_ended, type," \
    "  json_build_object('operation_id', id, 'sequence', sequence, 'event_type', type," \
    "    'created_at', at," \
    "    'event', json_strip_nulls(json_build_object('kind', kind, 'sandbox_id', sandbox_id," \
    "      'error_code', CASE sequence WHEN 3 THEN error_code END," \
    "      'message', CASE sequence WHEN 3 THEN error END," \
    "      'result', CASE sequence WHEN 3 THEN result END))) item" \
    " FROM operations, LATERAL (VALUES (1, 'operation.created', created_at)," \
    "  (2, 'operation.claimed', started_at)," \
    "  (3, 'operation.' || replace(state, 'succeeded', 'completed'), completed_at))" \
    "  event (sequence, type, at) WHERE at IS NOT NULL AND org_id = $1"

DB_ROW(enqueue_row,
    DB_BOOL(has_sandbox)
    DB_BOOL(has_room)
    DB_BOOL(is_repeat));

int db_operation_exists(const char *id, bool *exists, struct error *err)
{
    return db_exists(NULL, exists, err, "SELECT FROM operations WHERE id = $1", id);
}

int db_operation_view(const char *org_id, const char *id, struct operation_view_row **row,
                      struct error *err)
{
    return db_batch_query(
        operation_view_row, row, err, DB_BATCH_NO_INTERVAL,
        "SELECT batch_index, state, completed_at IS NOT NULL has_ended, error_code, error,"
        " json_build_object('id', id, 'kind', kind,"
        "  'state', state, 'target_type', 'sandbox', 'target_id', sandbox_id,"
        "  'progress_message', progress, 'terminal_error_code', error_code,"
        "  'terminal_error', CASE WHEN error IS NOT NULL THEN"
        "    json_build_object('operation_id', id, 'kind', kind, 'message', error) END,"
        "  'result', result, 'created_at', created_at, 'started_at', started_at,"
        "  'completed_at', completed_at,"
        "  'updated_at', coalesce(completed_at, started_at, created_at)) item"
        " FROM unnest($1::text[], $2::text[]) WITH ORDINALITY input (wanted, org, batch_index)"
        " JOIN operations ON id = ANY ($1) AND id = wanted AND org_id = org",
        id, org_id);
}

int db_operation_uses_snapshot(struct db *transaction, const char *snapshot_id, bool *in_use,
                               struct error *err)
{
    return db_exists(transaction, in_use, err,
                     "SELECT FROM operations WHERE completed_at IS NULL AND snapshot_id = $1",
                     snapshot_id);
}

int db_operation_find_time_span(const char *org_id, const char *id, const char *sandbox_id,
                                struct time_span_row **row, struct error *err)
{
    return db_query(
        NULL, time_span_row, row, err,
        "SELECT (extract(epoch FROM created_at) * 1e6)::bigint start_us,"
        "  (extract(epoch FROM completed_at) * 1e6)::bigint end_us"
        " FROM (SELECT created_at, completed_at FROM operations WHERE id = $2 AND org_id = $1"
        "  UNION ALL SELECT created_at, NULL FROM sandboxes WHERE id = $3 AND org_id = $1) spans"
        " ORDER BY created_at DESC",
        org_id, id, sandbox_id);
}

int db_operation_find_open_position(const char *sandbox_id, int64_t *position, struct error *err)
{
    return db_query_integer(position, err,
                            "SELECT coalesce(min(position) FILTER (WHERE completed_at IS NULL),"
                            "  max(position) + 1) AS number FROM operations WHERE sandbox_id = $1",
                            sandbox_id);
}

int db_operation_list_events(const char *org_id, const char *id, struct operation_event_row **rows,
                             struct error *err)
{
    return db_query(NULL, operation_event_row, rows, err,
                    SELECT_EVENTS " AND id = $2 ORDER BY sequence", org_id, id);
}

int db_operation_list_sandbox_events(const char *org_id, const char *sandbox_id,
                                     int64_t first_position, struct operation_event_row **rows,
                                     struct error *err)
{
    return db_query(NULL, operation_event_row, rows, err,
                    SELECT_EVENTS " AND sandbox_id = $2 AND position >= $3 ORDER BY at, sequence",
                    org_id, sandbox_id, DECIMAL(first_position));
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

int db_operation_enqueue(const struct new_operation *operation, enum enqueue_outcome *outcome,
                         struct error *err)
{
    AUTO_FREE char *arguments = json_serialize(operation->arguments);
    AUTO_ROWS struct enqueue_row *row = NULL;

    TRY(db_query(
        NULL, enqueue_row, &row, err,
        "WITH target AS (SELECT $7::bigint = 0 OR $7 > (SELECT count(*) FROM operations"
        "    WHERE sandbox_id = $2 AND completed_at IS NULL) has_room"
        "  FROM sandboxes WHERE id = $2 AND org_id = $4 AND state <> 'deleted'),"
        " inserted AS (INSERT INTO operations (id, sandbox_id, kind, org_id, arguments, cause)"
        "  SELECT $1, $2, $3, $4, $5, $6 FROM target WHERE has_room ON CONFLICT DO NOTHING)"
        " SELECT EXISTS (SELECT FROM target) has_sandbox, (SELECT has_room FROM target),"
        "  EXISTS (SELECT FROM operations WHERE id = $1) is_repeat",
        operation->id, operation->sandbox_id, operation_kind_name(operation->kind),
        operation->org_id, arguments ?: "{}", operation_cause_name(operation->cause),
        DECIMAL(operation->max_unfinished)));
    if (row->is_repeat || row->has_room)
        *outcome = ENQUEUE_DONE;
    else
        *outcome = row->has_sandbox ? ENQUEUE_QUEUE_FULL : ENQUEUE_NO_SANDBOX;
    return 0;
}

void db_operation_schedule(struct db *transaction, const struct scheduled_operation *operation)
{
    const char *kind = operation_kind_name(operation->kind);
    const char *cause = operation_cause_name(operation->cause);

    if (operation->goes_first)
        db_defer(transaction,
                 "INSERT INTO operations (id, position, org_id, sandbox_id, kind, cause, arguments)"
                 " OVERRIDING SYSTEM VALUE VALUES ($1, 0, $2, $3, $4, $5,"
                 "  jsonb_strip_nulls(jsonb_build_object('vm_end', $6::text)))",
                 operation->id, operation->org_id, operation->sandbox_id, kind, cause,
                 operation->vm_end ? vm_end_name(*operation->vm_end) : NULL);
    else
        db_defer(transaction,
                 "INSERT INTO operations (id, org_id, sandbox_id, kind, cause)"
                 " VALUES ($1, $2, $3, $4, $5)",
                 operation->id, operation->org_id, operation->sandbox_id, kind, cause);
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

int db_operation_purge_finished(int64_t age_ms, struct error *err)
{
    return db_delete_in_steps(
        err,
        "DELETE FROM operations WHERE " NEXT_STEP_OF(
            "operations", "completed_at < now() - $2::bigint * interval '1 ms'"),
        DECIMAL(age_ms));
}
