#include "db/sandboxes.h"

#include "db/nodes.h"
#include "db/operations.h"
#include "db/purge.h"
#include "lib/alloc.h"

/* Creates that arrive faster than this are committed together. */
#define INSERT_INTERVAL_MS 20

/* clang-format off */
/* The LIMIT on `nodes` makes the planner look each node up, instead of reading them all. */
#define SELECT_LIFECYCLE_ROWS(condition) \
    "SELECT s.id, s.org_id, parent_id, s.state, desired, failure, revision, generation, timeline," \
    "  node_id, runtime, accelerator, machine, source, source_type, last_disk, vcpu, memory_mib," \
    "  disk_mib, network_policy, dozing auto_wake, wakes_with, term_ends_at," \
    "  attempt_id IS NOT NULL is_for_build," \
    "  (SELECT num_nonnulls(max_vcpu, max_memory_mib) > 0 FROM orgs WHERE id = s.org_id)" \
    "    org_has_quota," \
    "  n.*, o.*" \
    " FROM sandboxes s" \
    " LEFT JOIN LATERAL (SELECT incarnation node_instance_id, " NODE_IS_ALIVE " node_is_alive," \
    "    closed AND NOT draining node_is_closed" \
    "  FROM nodes WHERE id = s.node_id LIMIT 1) n ON true" \
    " LEFT JOIN LATERAL (SELECT count(*) OVER queue > 1 has_more_operations," \
    "    bool_or(kind = 'delete_sandbox') OVER queue delete_is_queued," \
    "    id op_id, kind op_kind, cause op_cause, state op_state, prior_state op_prior_state," \
    "    activates op_activates, snapshot_id op_snapshot_id, snapshot_type op_snapshot_type," \
    "    (date_part('epoch', now() - coalesce(started_at, created_at)) * 1000)::bigint op_age_ms," \
    "    arguments ->> 'snapshot_name' op_snapshot_name," \
    "    arguments -> 'policy_edit' op_policy_edit, arguments ->> 'unique_name' op_unique_name," \
    "    coalesce(s.network_policy, '{}') NOT IN (arguments -> 'expected_policy'," \
    "      arguments -> 'network_policy') op_policy_has_changed," \
    "    arguments ->> 'node_id' op_closing_node_id, arguments ? 'moves' op_moves," \
    "    (arguments ->> 'count')::int op_fork_count, result ? 'sandbox_ids' op_has_children" \
    "  FROM operations WHERE sandbox_id = s.id AND completed_at IS NULL" \
    "  WINDOW queue AS (ORDER BY position" \
    "    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)" \
    "  ORDER BY position LIMIT 1) o ON true" \
    " WHERE " condition
/* clang-format on */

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
        "  CASE WHEN s.state <> 'running' THEN (SELECT cause IN ('closing', 'recovery')"
        "    OR arguments ? 'moves' FROM operations WHERE sandbox_id = s.id"
        "    ORDER BY position DESC LIMIT 1) END was_interrupted,"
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

int db_sandbox_load_lifecycle(struct db *transaction, const char *id,
                              struct sandbox_lifecycle_row **row, struct error *err)
{
    return db_query(transaction, sandbox_lifecycle_row, row, err,
                    SELECT_LIFECYCLE_ROWS("s.id = $1"), id);
}

int db_sandbox_lock_lifecycle(struct db *transaction, const char *id,
                              struct sandbox_lifecycle_row **row, struct error *err)
{
    /* A single statement would see the operations as they were before it waited for the lock. */
    db_defer(transaction, "SELECT FROM sandboxes WHERE id = $1 FOR NO KEY UPDATE", id);
    return db_sandbox_load_lifecycle(transaction, id, row, err);
}

int db_sandbox_try_lock_lifecycles(struct db *transaction, const char *const *ids,
                                   struct sandbox_lifecycle_row **rows, struct error *err)
{
    AUTO_FREE char *names = db_join_names(ids);

    /*
     * As above, the read must start after the locks are taken. A transaction-local setting passes
     * the locked ids from one statement to the other, so that both travel in one round trip.
     */
    db_defer(transaction,
             "SELECT set_config('berth.locked_ids', coalesce(string_agg(id, ' '), ''), true)"
             " FROM (SELECT id FROM sandboxes WHERE id = ANY (string_to_array($1, ' '))"
             "  FOR NO KEY UPDATE SKIP LOCKED) locked",
             names);
    return db_query(transaction, sandbox_lifecycle_row, rows, err,
                    SELECT_LIFECYCLE_ROWS(
                        "s.id = ANY (string_to_array(current_setting('berth.locked_ids'), ' '))"));
}

int db_sandbox_list_children(struct db *transaction, const char *fork_id,
                             struct forked_sandbox **children, struct error *err)
{
    return db_query(transaction, forked_sandbox, children, err,
                    "SELECT id, " HAS_DELETE_OPERATION " has_delete_operation FROM sandboxes s"
                    " WHERE id = ANY (" CHILDREN_OF_FORK ") AND state <> 'deleted'",
                    fork_id);
}

int db_sandbox_list_on_node(const char *node_id, struct sandbox_on_node **rows, struct error *err)
{
    return db_query(NULL, sandbox_on_node, rows, err,
                    "SELECT id, generation, revision, state = desired is_in_desired_state"
                    " FROM sandboxes WHERE node_id = $1",
                    node_id);
}

int db_sandbox_list_on_lost_nodes(struct id_value_row **rows, struct error *err)
{
    return db_query(NULL, id_value_row, rows, err,
                    "SELECT id FROM sandboxes"
                    " WHERE node_id = ANY (ARRAY(SELECT node_id FROM leases WHERE lost))");
}

int db_sandbox_list_waking_with(struct db *transaction, const char *node_id,
                                struct sandbox_to_wake **rows, struct error *err)
{
    return db_query(transaction, sandbox_to_wake, rows, err,
                    "SELECT id, org_id FROM sandboxes s WHERE wakes_with = $1"
                    "  AND state = 'suspended' AND NOT EXISTS (SELECT FROM operations"
                    "    WHERE sandbox_id = s.id AND completed_at IS NULL)",
                    node_id);
}

int db_sandbox_list_left_by_builds(struct id_value_row **rows, struct error *err)
{
    return db_query(NULL, id_value_row, rows, err,
                    "SELECT id FROM sandboxes s WHERE attempt_id IS NOT NULL AND state <> 'deleted'"
                    "  AND NOT EXISTS (SELECT FROM builds WHERE attempt_id = s.attempt_id)"
                    "  AND NOT " HAS_DELETE_OPERATION);
}

/*
 * The quota is checked before the insert, because the trigger that enforces it would fail the whole
 * batch. The window also sorts by organization, so that replicas lock those in the same order.
 */
int db_sandbox_insert(const struct new_sandbox *sandbox, struct sandbox_refusal_row **refusal,
                      struct error *err)
{
    const struct sandbox_term *term =
        sandbox->term ?: &(struct sandbox_term){.action = TIMER_ACTION_DELETE};
    AUTO_FREE char *env = json_serialize(sandbox->env);
    AUTO_FREE char *metadata = json_serialize(sandbox->metadata);
    AUTO_FREE char *idle_policy = json_serialize(sandbox->idle_policy);
    AUTO_FREE char *network_policy = json_serialize(sandbox->network_policy);
    AUTO_FREE char *e2b = json_serialize(sandbox->e2b);

    return db_batch_query(
        sandbox_refusal_row, refusal, err, INSERT_INTERVAL_MS,
        "WITH input AS (SELECT *, sandbox_quota_refusal(org_id,"
        "    (row_number() OVER (PARTITION BY org_id ORDER BY batch_index))::int) refusal,"
        "    CASE WHEN unique_name THEN name_is_taken(org_id, name, id)"
        "      OR id <> first_value(id) OVER (PARTITION BY org_id, name ORDER BY batch_index)"
        "      ELSE false END name_is_taken"
        "  FROM unnest($1::text[], $2::text[], $3::text[], $4::text[],"
        "    $5::text[], $6::text[], $7::text[], $8::int[], $9::int[], $10::int[], $11::jsonb[],"
        "    $12::jsonb[], $13::text[], $14::jsonb[], $15::bigint[], $16::jsonb[], $17::bigint[],"
        "    $18::text[], $19::bigint[], $20::jsonb[], $21::text[], $22::bool[]) WITH ORDINALITY"
        "  input (operation_id, id, org_id, name, template, digest, source, vcpu, memory_mib,"
        "    disk_mib, env, metadata, source_type, idle_policy, max_lifetime_ms, network_policy,"
        "    term_ms, term_action, retention_ms, e2b, attempt_id, unique_name, batch_index)),"
        " inserted AS (INSERT INTO sandboxes (id, org_id, state, desired, name, template,"
        "    template_digest, source, vcpu, memory_mib, disk_mib, env, metadata, source_type,"
        "    snapshot_id, idle_policy, max_lifetime_ms, network_policy, term_ms, term_action,"
        "    retention_ms, e2b, attempt_id, rolling)"
        "  SELECT id, org_id, 'creating', 'running', name, template, 'sha256:' || digest, source,"
        "    vcpu, memory_mib, disk_mib, env, metadata, source_type,"
        "    CASE WHEN source_type <> 'template' THEN source END,"
        "    coalesce(idle_policy, default_idle_policy()), nullif(max_lifetime_ms, 0),"
        "    network_policy, term_ms, term_action, nullif(retention_ms, 0), e2b,"
        "    nullif(attempt_id, ''), attempt_id = '' FROM input"
        "  WHERE refusal IS NULL AND NOT name_is_taken"
        "  ON CONFLICT (id) DO NOTHING RETURNING id),"
        " queued AS (" INSERT_CREATE_OPERATIONS " FROM inserted JOIN input USING (id))"
        " SELECT batch_index, refusal quota, name_is_taken FROM input"
        " WHERE refusal IS NOT NULL OR name_is_taken",
        sandbox->operation_id, sandbox->id, sandbox->org_id, sandbox->name, sandbox->template,
        sandbox->template_digest, sandbox->source, DECIMAL(sandbox->shape.vcpu),
        DECIMAL(sandbox->shape.memory_mib), DECIMAL(sandbox->shape.disk_mib), env ?: "{}",
        metadata ?: "{}", snapshot_type_name(sandbox->source_type), idle_policy,
        DECIMAL(sandbox->max_lifetime_ms), network_policy,
        sandbox->term ? DECIMAL(term->length_ms) : NULL, timer_action_name(term->action),
        DECIMAL(term->retention_ms), e2b, sandbox->attempt_id, DECIMAL(sandbox->unique_name));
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

void db_sandbox_add_lifecycle_update(struct db_records *updates,
                                     const struct sandbox_lifecycle_update *update)
{
    db_records_add(updates, update->id);
    db_records_set_text(updates, "state", sandbox_state_name(update->state));
    db_records_set_text(updates, "desired", sandbox_state_name(update->desired));
    db_records_set_text(updates, "failure", update->failure);
    db_records_set_integer(updates, "revision", update->revision);
    db_records_set_integer(updates, "generation", update->generation);
    db_records_set_integer(updates, "timeline", update->timeline);
    db_records_set_text(updates, "node_id", update->node_id);
    db_records_set_text(updates, "runtime", update->runtime);
    db_records_set_text(updates, "accelerator", update->accelerator);
    db_records_set_text(updates, "machine", update->machine);
    db_records_set_text(updates, "source", update->source);
    db_records_set_text(updates, "source_type", snapshot_type_name(update->source_type));
    db_records_set_text(updates, "last_disk", last_disk_name(update->last_disk));
    db_records_set_boolean(updates, "dozing", update->auto_wake);
    db_records_set_text(updates, "wakes_with", update->wakes_with);
    db_records_set_boolean(updates, "is_updated", update->sets_updated_at);
    db_records_set_boolean(updates, "is_used", update->restarts_idle_timers);
}

void db_sandbox_save_lifecycles(struct db *transaction, struct db_records *updates)
{
    if (!updates->array)
        return;
    db_defer(transaction,
             "UPDATE sandboxes s SET state = u.state, desired = u.desired, failure = u.failure,"
             "  revision = u.revision, generation = u.generation, timeline = u.timeline,"
             "  node_id = u.node_id, runtime = u.runtime, accelerator = u.accelerator,"
             "  machine = u.machine, source = u.source, source_type = u.source_type,"
             "  last_disk = u.last_disk, dozing = u.dozing, wakes_with = u.wakes_with,"
             "  env = CASE u.state WHEN 'deleted' THEN '{}' ELSE env END,"
             "  updated_at = CASE WHEN is_updated THEN now() ELSE updated_at END,"
             "  accessed_at = greatest(accessed_at, CASE WHEN is_used THEN now() END),"
             "  commanded_at = greatest(commanded_at, CASE WHEN is_used THEN now() END)"
             " FROM jsonb_to_recordset($2) u (id text, state text, desired text, failure text,"
             "  revision bigint, generation bigint, timeline bigint, node_id text, runtime text,"
             "  accelerator text, machine text, source text, source_type text, last_disk text,"
             "  dozing bool, wakes_with text, is_updated bool, is_used bool)"
             " WHERE s.id = ANY (string_to_array($1, ' ')) AND s.id = u.id",
             updates->keys.data, db_records_json(updates));
}

int db_sandbox_name_is_taken(struct db *transaction, const char *id, const char *name,
                             bool *is_taken, struct error *err)
{
    return db_exists(transaction, is_taken, err,
                     "SELECT FROM (SELECT org_id FROM sandboxes WHERE id = $1 LIMIT 1) s"
                     " WHERE name_is_taken(org_id, $2, $1)",
                     id, name);
}

int db_sandbox_apply_arguments(struct db *transaction, const char *id, const char *operation_id,
                               bool *applied, struct error *err)
{
    return db_exists(
        transaction, applied, err,
        "UPDATE sandboxes s SET updated_at = now(),"
        "  metadata = replace_metadata(s.metadata, o.arguments -> 'metadata'),"
        "  (name, network_policy, idle_policy, rolling, e2b, vcpu, memory_mib) ="
        "  (SELECT name, network_policy, coalesce(idle_policy, default_idle_policy()),"
        "    rolling, e2b, vcpu, memory_mib FROM jsonb_populate_record(s, o.arguments))"
        " FROM operations o WHERE s.id = $1 AND o.id = $2"
        "  AND (s.state = 'stopped' OR (vcpu, memory_mib) ="
        "    (SELECT vcpu, memory_mib FROM jsonb_populate_record(s, o.arguments)))",
        id, operation_id);
}

void db_sandbox_set_network_policy(struct db *transaction, const char *id, const json_t *policy)
{
    AUTO_FREE char *text = json_serialize(policy);

    db_defer(transaction,
             "UPDATE sandboxes SET network_policy = $2, updated_at = now() WHERE id = $1", id,
             text);
}

void db_sandbox_note_capture(struct db *transaction, const char *id)
{
    db_defer(transaction, "UPDATE sandboxes SET captured_at = now() WHERE id = $1", id);
}

void db_sandbox_note_recovery(struct db *transaction, const char *id,
                              const struct sandbox_recovery_note *note)
{
    db_defer(transaction,
             "UPDATE sandboxes SET recovery = jsonb_build_object('cause', $2::text,"
             "  'source', $3::text, 'lost', $4::text, 'recovered_at', now(),"
             "  'snapshot_id', $5::text,"
             "  'snapshot_created_at', (SELECT created_at FROM snapshots WHERE id = $5))"
             " WHERE id = $1",
             id, note->cause, note->source, note->lost, note->snapshot_id);
}

void db_sandbox_set_term_end(struct db *transaction, const char *id, const char *ends_at)
{
    db_defer(transaction, "UPDATE sandboxes SET term_ends_at = $2 WHERE id = $1", id, ends_at);
}

void db_sandbox_insert_child(struct db *transaction, const char *id, const char *fork_id,
                             const char *snapshot_id, enum snapshot_type snapshot_type)
{
    db_defer(
        transaction,
        "INSERT INTO sandboxes (id, source, source_type, snapshot_id, state, desired, parent_id,"
        "    metadata, org_id, template, template_digest, vcpu, memory_mib, disk_mib, env,"
        "    network_policy, idle_policy, max_lifetime_ms, rolling, e2b, term_action,"
        "    retention_ms, term_ms)"
        "  SELECT $1, $3, $4, $3, 'creating', 'running', s.id,"
        "    replace_metadata(metadata, arguments -> 'metadata'), s.org_id, template,"
        "    template_digest, vcpu, memory_mib, disk_mib, env, network_policy, idle_policy,"
        "    max_lifetime_ms, rolling, e2b, term_action, retention_ms,"
        "    coalesce((arguments ->> 'term_ms')::bigint, term_ms)"
        "  FROM operations o JOIN sandboxes s ON s.id = o.sandbox_id WHERE o.id = $2",
        id, fork_id, snapshot_id, snapshot_type_name(snapshot_type));
}

int db_sandbox_mark_busy(const char *const *ids, int64_t duration_ms, struct id_value_row **marked,
                         struct error *err)
{
    AUTO_FREE char *names = db_join_names(ids);

    return db_query(NULL, id_value_row, marked, err,
                    "UPDATE sandboxes SET busy_at = now() + $2::int * interval '1 ms'"
                    " FROM " ASYNC_COMMIT " WHERE id = ANY (ARRAY(SELECT id FROM sandboxes"
                    "  WHERE id = ANY (string_to_array($1, ' ')) FOR NO KEY UPDATE SKIP LOCKED))"
                    " RETURNING id",
                    names, DECIMAL(duration_ms));
}

int db_sandbox_note_durable_source(const char *snapshot_id, struct error *err)
{
    return db_execute(
        NULL, err, "UPDATE sandboxes SET source = source WHERE source = $1 AND state <> 'deleted'",
        snapshot_id);
}

int db_sandbox_postpone_checks(struct error *err)
{
    return db_execute(NULL, err,
                      "UPDATE sandboxes s SET check_at = (SELECT min(due_at) FROM " DEADLINES ")"
                      " FROM " ASYNC_COMMIT " WHERE id = ANY (ARRAY(SELECT id FROM sandboxes"
                      "  WHERE check_at <= now() FOR NO KEY UPDATE SKIP LOCKED))"
                      "  AND NOT EXISTS (SELECT FROM " DEADLINES " WHERE due_at <= now())");
}

int db_sandbox_purge_deleted(int64_t age_ms, struct error *err)
{
    return db_delete_in_steps(
        err,
        "DELETE FROM sandboxes WHERE " NEXT_STEP_OF(
            "sandboxes", "state = 'deleted' AND updated_at < now() - $2::bigint * interval '1 ms'"),
        DECIMAL(age_ms));
}
