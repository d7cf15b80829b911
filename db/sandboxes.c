#include "db/sandboxes.h"

#include "db/operations.h"
#include "lib/alloc.h"

/* Creates that arrive faster than this are committed together. */
#define INSERT_INTERVAL_MS 20

/*
 * The quota is checked before the insert, because the trigger that enforces it would fail the whole
 * batch. The window also sorts by organization, so that replicas lock those in the same order.
 */
int db_sandbox_insert(const struct new_sandbox *sandbox, struct sandbox_quota_row **exceeded,
                      struct error *err)
{
    const struct sandbox_term *term = sandbox->term ?: &(struct sandbox_term){.action = "delete"};
    AUTO_FREE char *env = json_serialize(sandbox->env);
    AUTO_FREE char *metadata = json_serialize(sandbox->metadata);
    AUTO_FREE char *idle_policy = json_serialize(sandbox->idle_policy);
    AUTO_FREE char *network_policy = json_serialize(sandbox->network_policy);
    AUTO_FREE char *e2b = json_serialize(sandbox->e2b);

    return db_batch_query(
        sandbox_quota_row, exceeded, err, INSERT_INTERVAL_MS,
        "WITH input AS (SELECT *, sandbox_quota_refusal(org_id,"
        "    (row_number() OVER (PARTITION BY org_id ORDER BY batch_index))::int) refusal"
        "  FROM unnest($1::text[], $2::text[], $3::text[], $4::text[],"
        "    $5::text[], $6::text[], $7::text[], $8::int[], $9::int[], $10::int[], $11::jsonb[],"
        "    $12::jsonb[], $13::text[], $14::jsonb[], $15::bigint[], $16::jsonb[], $17::bigint[],"
        "    $18::text[], $19::bigint[], $20::jsonb[], $21::text[]) WITH ORDINALITY"
        "  input (operation_id, id, org_id, name, template, digest, source, vcpu, memory_mib,"
        "    disk_mib, env, metadata, source_type, idle_policy, max_lifetime_ms, network_policy,"
        "    term_ms, term_action, retention_ms, e2b, attempt_id, batch_index)),"
        " inserted AS (INSERT INTO sandboxes (id, org_id, state, desired, name, template,"
        "    template_digest, source, vcpu, memory_mib, disk_mib, env, metadata, source_type,"
        "    snapshot_id, idle_policy, max_lifetime_ms, network_policy, term_ms, term_action,"
        "    retention_ms, e2b, attempt_id, rolling)"
        "  SELECT id, org_id, 'creating', 'running', name, template, 'sha256:' || digest, source,"
        "    vcpu, memory_mib, disk_mib, env, metadata, source_type,"
        "    CASE WHEN source_type <> 'template' THEN source END,"
        "    coalesce(idle_policy, default_idle_policy()), nullif(max_lifetime_ms, 0),"
        "    network_policy, term_ms, term_action, nullif(retention_ms, 0), e2b,"
        "    nullif(attempt_id, ''), attempt_id = '' FROM input WHERE refusal IS NULL"
        "  ON CONFLICT (id) DO NOTHING RETURNING id),"
        " queued AS (" INSERT_CREATE_OPERATIONS " FROM inserted JOIN input USING (id))"
        " SELECT batch_index, refusal FROM input WHERE refusal IS NOT NULL",
        sandbox->operation_id, sandbox->id, sandbox->org_id, sandbox->name, sandbox->template,
        sandbox->template_digest, sandbox->source, DECIMAL(sandbox->shape.vcpu),
        DECIMAL(sandbox->shape.memory_mib), DECIMAL(sandbox->shape.disk_mib), env ?: "{}",
        metadata ?: "{}", snapshot_type_name(sandbox->source_type), idle_policy,
        DECIMAL(sandbox->max_lifetime_ms), network_policy,
        sandbox->term ? DECIMAL(term->length_ms) : NULL, term->action, DECIMAL(term->retention_ms),
        e2b, sandbox->attempt_id);
}

int db_sandbox_record_uses(const json_t *uses, struct error *err)
{
    AUTO_FREE char *text = json_serialize(uses);

    return db_execute(NULL, err,
                      "UPDATE sandboxes s SET"
                      "  accessed_at = greatest(accessed_at, now() + access * interval '1 ms'),"
                      "  commanded_at = greatest(commanded_at, now() + command * interval '1 ms')"
                      " FROM json_to_recordset($1) input (id text, access int, command int),"
                      "  " ASYNC_COMMIT " WHERE s.id = input.id",
                      text);
}

int db_sandbox_set_idle_timeout(const char *org_id, const char *id, int64_t timeout_ms,
                                struct idle_timeout_row **row, struct error *err)
{
    return db_query(
        NULL, idle_timeout_row, row, err,
        "WITH changed AS (UPDATE sandboxes s SET accessed_at = now(), updated_at = now(),"
        "    idle_policy = jsonb_set(idle_policy, '{stages,0,at_ms}', $3)"
        "  WHERE id = $1 AND org_id = $2 AND " SANDBOX_IDLE_TIMEOUT " IS NOT NULL RETURNING *)"
        " SELECT (SELECT json_build_object('sandbox_id', id,"
        "    'idle_timeout', " SANDBOX_IDLE_TIMEOUT ", 'expires_at', " SANDBOX_EXPIRES_AT ")"
        "  FROM changed s) item"
        " FROM sandboxes WHERE id = $1 AND org_id = $2 AND state <> 'deleted'",
        id, org_id, DECIMAL(timeout_ms));
}

int db_sandbox_restart_term(const char *org_id, const char *id, int64_t length_ms, bool may_shorten,
                            bool *changed, struct error *err)
{
    return db_exists(NULL, changed, err,
                     "UPDATE sandboxes s SET term_ms = $3, term_ends_at = new.ends_at"
                     " FROM (SELECT now() + $3::bigint * interval '1 ms' ends_at) new"
                     " WHERE id = $1 AND org_id = $2 AND " SANDBOX_SHOULD_RUN
                     "  AND ($4 OR term_ends_at < new.ends_at)",
                     id, org_id, DECIMAL(length_ms), DECIMAL(may_shorten));
}

int db_sandbox_set_retention(const char *id, int64_t retention_ms, struct error *err)
{
    return db_execute(NULL, err,
                      "UPDATE sandboxes SET retention_ms = nullif($2::bigint, 0) WHERE id = $1", id,
                      DECIMAL(retention_ms));
}

int db_sandbox_exists(const char *org_id, const char *id, bool *exists, struct error *err)
{
    return db_exists(NULL, exists, err,
                     "SELECT FROM sandboxes WHERE id = $1 AND org_id = $2 AND state <> 'deleted'",
                     id, org_id);
}

int db_sandbox_exists_or_was_deleted(const char *org_id, const char *id, bool *exists,
                                     struct error *err)
{
    return db_exists(NULL, exists, err, "SELECT FROM sandboxes WHERE id = $1 AND org_id = $2", id,
                     org_id);
}

int db_sandbox_has_metadata(const char *org_id, const char *id, const char *key, const char *value,
                            bool *matches, struct error *err)
{
    return db_exists(NULL, matches, err,
                     "SELECT FROM sandboxes WHERE id = $1 AND org_id = $2 AND state <> 'deleted'"
                     " AND metadata ->> $3::text = $4",
                     id, org_id, key, value);
}

int db_sandbox_locate(const char *org_id, const char *id, struct sandbox_location_row **row,
                      struct error *err)
{
    return db_query(
        NULL, sandbox_location_row, row, err,
        "SELECT s.state, desired, failure, generation, timeline, env, node_id, data_address,"
        "  idle_policy -> 'wake_on' ? 'access' wakes_on_access,"
        "  idle_policy -> 'wake_on' ? 'command' wakes_on_command,"
        "  CASE WHEN s.state <> 'running' THEN dozing OR EXISTS (SELECT FROM operations"
        "    WHERE sandbox_id = s.id AND completed_at IS NULL"
        "    AND (cause = 'idle' OR arguments ? 'moves' AND prior_state = 'running')) END "
        "auto_wake,"
        "  CASE WHEN s.state <> 'running' THEN (SELECT id FROM operations WHERE sandbox_id = s.id"
        "    AND completed_at IS NULL AND kind ~ '^(wake|resume|restore|start|rollback)_'"
        "    ORDER BY position LIMIT 1) END waking_id"
        " FROM sandboxes s LEFT JOIN nodes n ON n.id = node_id"
        " WHERE s.id = $1 AND org_id = $2 AND s.state <> 'deleted'",
        id, org_id);
}

int db_sandbox_find_last_rewind(const char *id, struct sandbox_rewind_row **row, struct error *err)
{
    return db_query(NULL, sandbox_rewind_row, row, err,
                    "SELECT recovery_cause FROM (SELECT recovery ->> 'cause' recovery_cause,"
                    "    (recovery ->> 'recovered_at')::timestamptz happened_at"
                    "    FROM sandboxes WHERE id = $1"
                    "  UNION ALL SELECT NULL, completed_at FROM operations WHERE sandbox_id = $1"
                    "    AND kind = 'rollback_sandbox' AND state = 'succeeded') rewinds"
                    " WHERE happened_at IS NOT NULL ORDER BY happened_at DESC LIMIT 1",
                    id);
}

int db_sandbox_get_network_policy(const char *org_id, const char *id,
                                  struct sandbox_policy_row **row, struct error *err)
{
    return db_query(NULL, sandbox_policy_row, row, err,
                    "SELECT network_policy FROM sandboxes"
                    " WHERE id = $1 AND org_id = $2 AND state <> 'deleted'",
                    id, org_id);
}

int db_sandbox_get_creation_time(const char *id, int64_t *created_us, struct error *err)
{
    return db_query_integer(created_us, err,
                            "SELECT (extract(epoch FROM created_at) * 1e6)::bigint AS number"
                            " FROM sandboxes WHERE id = $1",
                            id);
}
