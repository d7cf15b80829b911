#include "db/scheduler/sandboxes.h"

#include "db/expressions.h"
#include "db/scheduler/operations.h"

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
    "    arguments ->> 'node_id' op_closing_node_id, arguments ? 'moves' op_moves," \
    "    (arguments ->> 'count')::int op_fork_count, result ? 'sandbox_ids' op_has_children" \
    "  FROM operations WHERE sandbox_id = s.id AND completed_at IS NULL" \
    "  WINDOW queue AS (ORDER BY position" \
    "    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)" \
    "  ORDER BY position LIMIT 1) o ON true" \
    " WHERE " condition

/*
 * Sandbox `s` has no unfinished operation, and none that matches `condition` has failed in the last
 * minute. `IS true` keeps the planner from scanning the recent operations of all sandboxes.
 */
#define IS_QUIET(condition) \
    "NOT EXISTS (SELECT FROM operations WHERE sandbox_id = s.id AND completed_at IS NULL)" \
    " AND NOT EXISTS (SELECT FROM operations WHERE sandbox_id = s.id AND " condition \
    "  AND state <> 'succeeded' AND (completed_at > now() - interval '1 minute') IS true)"

/* A FROM item with the action, cause and time of each deadline that would change sandbox `s`. */
#define DEADLINES \
    "LATERAL (SELECT * FROM (" \
    "  SELECT action, 'idle' cause, " STAGE_DUE_AT " due_at FROM " IDLE_STAGES \
    "  UNION ALL SELECT 'delete', 'lifetime', " LIFETIME_ENDS_AT \
    "  UNION ALL SELECT s.term_action, 'term', s.term_ends_at" \
    "  UNION ALL SELECT 'delete', 'retention', " RETENTION_ENDS_AT ") deadline" \
    " WHERE s.state <> 'deleted' AND " STAGE_APPLIES ") due"

/*
 * If several deadlines have passed, the one with the most final action applies. Only the end of a
 * lifetime does not wait for other operations.
 */
#define SELECT_PAST_DEADLINE(condition) \
    "SELECT DISTINCT ON (s.id) s.id sandbox_id, action || '_sandbox' kind, due.cause" \
    " FROM sandboxes s, " DEADLINES " WHERE " condition " AND due_at <= now() AND CASE due.cause" \
    "  WHEN 'lifetime' THEN NOT " HAS_DELETE_OPERATION \
    "  ELSE " IS_QUIET("cause = CASE due.cause WHEN 'term' THEN 'term' ELSE cause END") " END" \
    " ORDER BY s.id, array_position('{delete,stop,suspend,pause}', action)"

#define SELECT_DUE_CHECKPOINTS(condition) \
    "SELECT id sandbox_id, 'checkpoint_sandbox' kind, 'rolling' cause FROM sandboxes s" \
    " WHERE " condition " AND unsaved_since < now() - $1::bigint * interval '1 ms'" \
    "  AND " IS_QUIET("cause IS NOT NULL")

#define HAS_DELETE_OPERATION \
    "EXISTS (SELECT FROM operations WHERE sandbox_id = s.id AND kind = 'delete_sandbox')"
/* clang-format on */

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

int db_sandbox_apply_arguments(struct db *transaction, const char *id, const char *operation_id,
                               bool *applied, struct error *err)
{
    return db_exists(
        transaction, applied, err,
        "UPDATE sandboxes s SET updated_at = now(),"
        "  (metadata, network_policy, idle_policy, rolling, e2b, vcpu, memory_mib) ="
        "  (SELECT metadata, network_policy, coalesce(idle_policy, default_idle_policy()),"
        "    rolling, e2b, vcpu, memory_mib FROM jsonb_populate_record(s, o.arguments))"
        " FROM operations o WHERE s.id = $1 AND o.id = $2"
        "  AND (s.state = 'stopped' OR (vcpu, memory_mib) ="
        "    (SELECT vcpu, memory_mib FROM jsonb_populate_record(s, o.arguments)))",
        id, operation_id);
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
        "    coalesce(arguments -> 'metadata', metadata), s.org_id, template, template_digest,"
        "    vcpu, memory_mib, disk_mib, env, network_policy, idle_policy, max_lifetime_ms,"
        "    rolling, e2b, term_action, retention_ms,"
        "    coalesce((arguments ->> 'term_ms')::bigint, term_ms)"
        "  FROM operations o JOIN sandboxes s ON s.id = o.sandbox_id WHERE o.id = $2",
        id, fork_id, snapshot_id, snapshot_type_name(snapshot_type));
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

int db_sandbox_list_past_deadline(struct db *transaction, const char *id,
                                  struct due_operation **rows, struct error *err)
{
    if (id)
        return db_query(transaction, due_operation, rows, err, SELECT_PAST_DEADLINE("id = $1"), id);
    return db_query(
        transaction, due_operation, rows, err,
        SELECT_PAST_DEADLINE("id = ANY (ARRAY(SELECT id FROM sandboxes WHERE check_at <= now()))"));
}

int db_sandbox_list_due_checkpoints(struct db *transaction, const char *id, int64_t interval_ms,
                                    struct due_operation **rows, struct error *err)
{
    if (id)
        return db_query(transaction, due_operation, rows, err, SELECT_DUE_CHECKPOINTS("id = $2"),
                        DECIMAL(interval_ms), id);
    return db_query(transaction, due_operation, rows, err, SELECT_DUE_CHECKPOINTS("true"),
                    DECIMAL(interval_ms));
}

int db_sandbox_purge_deleted(int64_t age_ms, struct error *err)
{
    return db_delete_in_steps(
        err,
        "DELETE FROM sandboxes WHERE " NEXT_STEP_OF(
            "sandboxes", "state = 'deleted' AND updated_at < now() - $2::bigint * interval '1 ms'"),
        DECIMAL(age_ms));
}
