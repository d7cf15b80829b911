#include "db/operations.h"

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
        operation->org_id, arguments ?: "{}", operation->cause,
        DECIMAL(operation->max_unfinished)));
    if (row->is_repeat || row->has_room)
        *outcome = ENQUEUE_DONE;
    else
        *outcome = row->has_sandbox ? ENQUEUE_QUEUE_FULL : ENQUEUE_NO_SANDBOX;
    return 0;
}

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
