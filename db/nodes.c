#include "db/nodes.h"

#include "db/purge.h"
#include "lib/alloc.h"
#include "schemas/lifecycle.h"

#define ROUND_ENDS_AFTER "interval '5 seconds'"

/* Joins each sandbox `s` to its newest operation of cause $2 in the current round of node $1. */
#define SELECT_ATTEMPTS \
    "SELECT s.id, s.org_id, o.id IS NOT NULL is_attempted, o.completed_at IS NOT NULL has_failed," \
    "  o.error FROM sandboxes s LEFT JOIN LATERAL (SELECT * FROM operations" \
    "  WHERE sandbox_id = s.id AND cause = $2 AND state <> 'succeeded'" \
    "    AND created_at >= (SELECT turned_at FROM nodes WHERE id = $1)" \
    "  ORDER BY position DESC LIMIT 1) o ON true"

#define HEARTBEAT_BATCH_INTERVAL_MS 50

/* clang-format off */
/* These are conditions on a row `n` of `nodes`. */
#define IS_OPEN \
    "NOT closed AND " NODE_IS_ALIVE \
    " AND (SELECT ends_at > now() AND leaving_since IS NULL AND fault IS NULL" \
    "  FROM leases WHERE node_id = n.id)" \
    " AND (SELECT " STORE_IS_ALIVE " FROM stores WHERE node_id = n.id)"
#define CAN_FETCH(required_node_id) "(" required_node_id " IS NULL OR n.id = " required_node_id ")"
#define CAN_RESTORE(machine) \
    "(" machine " IS NULL OR EXISTS (SELECT FROM jsonb_array_elements_text(machines) offered" \
    "  WHERE string_to_array(offered, ' ') @> string_to_array(" machine ", ' ')))"
#define IS_SHORTLISTED "n.id = ANY (string_to_array(shortlist, ' ') || snapshot_node_id)"

/* The end of a query for the best node that matches `condition`, for one row of requirements. */
#define FROM_BEST_NODE(condition) \
    " FROM nodes n WHERE " condition " AND " IS_OPEN \
    "  AND " CAN_FETCH("required_node_id") " AND " CAN_RESTORE("need.machine") \
    "  AND no_space = '' AND used_vcpu + need.vcpu <= n.vcpu" \
    "  AND used_memory_mib + need.memory_mib <= n.memory_mib" \
    " ORDER BY (n.id = snapshot_node_id OR snapshot_id IS NOT NULL" \
    "    AND (SELECT snapshot_id = ANY (held) FROM stores WHERE node_id = n.id)) IS true DESC," \
    "  warm ? vm_kind DESC, n.memory_mib - used_memory_mib DESC, n.id LIMIT 1"

#define FROM_BEST_NODE_UNLESS_LOCKED \
    " FROM nodes WHERE NOT closed AND id = (SELECT n.id" FROM_BEST_NODE(IS_SHORTLISTED) ")" \
    " FOR NO KEY UPDATE SKIP LOCKED"

#define CHOOSE_NODES(from_node) \
    "SELECT need.id sandbox_id, chosen.* FROM jsonb_to_recordset($1) need (id text, vcpu int," \
    "  memory_mib int, vm_kind text, snapshot_id text, snapshot_node_id text," \
    "  required_node_id text, machine text, shortlist text)," \
    " LATERAL (SELECT id, incarnation instance_id, vcpu - used_vcpu free_vcpu," \
    "  memory_mib - used_memory_mib free_memory_mib" from_node ") chosen"
/* clang-format on */

int db_node_list(struct db_page page, struct page_row **rows, struct error *err)
{
    return db_query(
        NULL, page_row, rows, err,
        "SELECT id AS key, json_build_object('id', id, 'runtime', runtime,"
        "  'accelerator', accelerator, 'runtime_reason', runtime_reason,"
        "  'state', CASE WHEN NOT " NODE_IS_ALIVE " THEN 'lost'"
        "    WHEN NOT closed AND leaving_since IS NULL THEN"
        "      CASE WHEN " NODE_FAULT " IS NULL THEN 'ready' ELSE 'unhealthy' END"
        "    WHEN used_vcpu > 0 THEN 'draining' ELSE 'closed' END,"
        "  'fault', " NODE_FAULT ","
        "  'capacity', json_build_object('vcpu', vcpu, 'memory_mib', memory_mib),"
        "  'used', json_build_object('vcpu', used_vcpu, 'memory_mib', used_memory_mib),"
        "  'sandboxes', (SELECT count(*) FROM sandboxes WHERE node_id = n.id),"
        "  'warm_vms', (SELECT coalesce(sum(value::int), 0) FROM jsonb_each_text(warm)),"
        "  'seen_at', seen_at) item"
        " FROM nodes n LEFT JOIN leases ON node_id = id WHERE id > $1 ORDER BY id LIMIT $2",
        page.after ?: "", DECIMAL(page.limit));
}

int db_node_find_alive(struct id *id, struct error *err)
{
    return db_query_id(NULL, id, err,
                       "SELECT id FROM nodes WHERE " NODE_IS_ALIVE " ORDER BY id LIMIT 1");
}

int db_node_list_sandboxes_to_suspend(const char *id, struct drain_sandbox_row **rows,
                                      struct error *err)
{
    return db_query(NULL, drain_sandbox_row, rows, err,
                    SELECT_ATTEMPTS " WHERE s.node_id = $1 AND s.desired <> 'deleted'", id,
                    operation_cause_name(CAUSE_CLOSING));
}

int db_node_list_sandboxes_to_wake(const char *id, struct drain_sandbox_row **rows,
                                   struct error *err)
{
    return db_query(NULL, drain_sandbox_row, rows, err,
                    SELECT_ATTEMPTS " WHERE s.wakes_with = $1 AND s.state <> 'deleted'", id,
                    operation_cause_name(CAUSE_OPENING));
}

void db_node_add_requirements(struct db_records *requirements, const struct node_requirements *need)
{
    db_records_add(requirements, need->sandbox_id);
    db_records_set_integer(requirements, "vcpu", need->vcpu);
    db_records_set_integer(requirements, "memory_mib", need->memory_mib);
    db_records_set_text(requirements, "vm_kind", need->vm_kind);
    db_records_set_text(requirements, "snapshot_id", need->snapshot_id);
    db_records_set_text(requirements, "snapshot_node_id", need->snapshot_node_id);
    db_records_set_text(requirements, "required_node_id", need->required_node_id);
    db_records_set_text(requirements, "machine", need->machine);
    db_records_set_text(requirements, "shortlist", need->shortlist);
}

int db_node_choose(struct db *transaction, enum node_search search, struct db_records *requirements,
                   struct chosen_node_row **rows, struct error *err)
{
    const char *json = db_records_json(requirements);

    if (search == NODE_SEARCH_NO_WAIT)
        return db_query(transaction, chosen_node_row, rows, err,
                        CHOOSE_NODES(FROM_BEST_NODE_UNLESS_LOCKED), json);
    if (search == NODE_SEARCH_SHORTLIST)
        return db_query(transaction, chosen_node_row, rows, err,
                        CHOOSE_NODES(FROM_BEST_NODE(IS_SHORTLISTED) " FOR NO KEY UPDATE"), json);
    return db_query(transaction, chosen_node_row, rows, err,
                    CHOOSE_NODES(FROM_BEST_NODE("true") " FOR NO KEY UPDATE"), json);
}

void db_node_lock_in_order(struct db *transaction, const char *const *ids)
{
    AUTO_FREE char *names = db_join_names(ids);

    db_defer(
        transaction,
        "SELECT FROM nodes WHERE id = ANY (string_to_array($1, ' ')) ORDER BY id FOR NO KEY UPDATE",
        names);
}

int db_node_summarize_open(struct db *transaction, const struct node_requirements *need,
                           struct open_nodes_summary **summary, struct error *err)
{
    /* clang-format off */
    return db_query(transaction, open_nodes_summary, summary, err,
                    "SELECT count(*), bool_or(vcpu >= $1 AND memory_mib >= $2) any_is_large_enough,"
                    "  bool_or(" CAN_FETCH("$3::text") ") any_can_fetch,"
                    "  bool_or(" CAN_RESTORE("$4::text") ") any_can_restore,"
                    "  CASE WHEN bool_and(no_space <> '')"
                    "    FILTER (WHERE " CAN_FETCH("$3") " AND " CAN_RESTORE("$4") ")"
                    "    THEN max(no_space) END no_space"
                    " FROM nodes n WHERE " IS_OPEN,
                    DECIMAL(need->vcpu), DECIMAL(need->memory_mib), need->required_node_id,
                    need->machine);
    /* clang-format on */
}

int db_node_find_unhealthy(struct db *transaction, struct unhealthy_node_row **row,
                           struct error *err)
{
    return db_query(transaction, unhealthy_node_row, row, err,
                    "SELECT id, " NODE_FAULT " fault FROM nodes n WHERE NOT closed"
                    " AND " NODE_IS_ALIVE " AND " NODE_FAULT " IS NOT NULL ORDER BY id LIMIT 1");
}

int db_node_set_closed(const char *id, bool closed, bool draining, bool *found, struct error *err)
{
    return db_exists(NULL, found, err,
                     "UPDATE nodes SET closed = $2, draining = $3, turned_at = CASE"
                     "  WHEN (closed, draining) = ($2, $3) AND EXISTS (SELECT FROM operations"
                     "    WHERE arguments ->> 'node_id' = $1 AND (completed_at IS NULL"
                     "      OR completed_at > now() - " ROUND_ENDS_AFTER
                     ")) THEN turned_at ELSE now() END"
                     " WHERE id = $1",
                     id, DECIMAL(closed), DECIMAL(draining));
}

int db_node_delete_if_unused(const char *id, struct node_deletion_row **row, struct error *err)
{
    return db_query(NULL, node_deletion_row, row, err,
                    "WITH removed AS (DELETE FROM nodes WHERE id = $1 AND used_vcpu = 0"
                    "  AND NOT " NODE_IS_ALIVE " RETURNING id)"
                    " SELECT EXISTS (SELECT FROM removed) deleted FROM nodes WHERE id = $1",
                    id);
}

/* Records a heartbeat in which only the time and the warm VMs differ. Skips locked rows. */
static int refresh(const struct node_heartbeat *heartbeat, bool *recorded, struct error *err)
{
    AUTO_ROWS struct id_value_row *row = NULL;

    TRY(db_batch_query(
        id_value_row, &row, err, HEARTBEAT_BATCH_INTERVAL_MS,
        "WITH unchanged AS MATERIALIZED (SELECT input.*"
        "  FROM unnest($1::text[], $2::text[], $3::jsonb[], $4::jsonb[], $5::bigint[], $6::text[],"
        "      $7::jsonb[]) WITH ORDINALITY"
        "    input (node_id, incarnation, machines, warm, time_us, no_space, holds, batch_index),"
        "  LATERAL (SELECT FROM nodes WHERE id = node_id AND reported_us <= time_us"
        "    AND incarnation = input.incarnation AND machines = input.machines"
        "    AND no_space = input.no_space AND disk_holds = holds"
        "    FOR NO KEY UPDATE SKIP LOCKED) n)"
        " UPDATE nodes SET warm = unchanged.warm, reported_us = time_us, seen_at = now()"
        " FROM unchanged, " ASYNC_COMMIT " WHERE id = ANY ($1) AND id = node_id"
        " RETURNING batch_index, id",
        heartbeat->node_id, heartbeat->report->incarnation, heartbeat->machines, heartbeat->warm,
        DECIMAL(heartbeat->time_us), heartbeat->report->no_space ?: "", heartbeat->disk_holds));
    *recorded = row != NULL;
    return 0;
}

int db_node_record_heartbeat(const struct node_heartbeat *heartbeat, bool *recorded,
                             struct error *err)
{
    const struct node_report *report = heartbeat->report;

    TRY(refresh(heartbeat, recorded, err));
    if (*recorded)
        return 0;
    return db_exists(
        NULL, recorded, err,
        "INSERT INTO nodes AS n (id, incarnation, data_address, runtime, accelerator, vcpu,"
        "  memory_mib, warm, runtime_reason, machines, reported_us, no_space, disk_holds)"
        " SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13 FROM " ASYNC_COMMIT
        " ON CONFLICT (id) DO UPDATE SET incarnation = $2, data_address = $3, runtime = $4,"
        "  accelerator = $5, vcpu = $6, memory_mib = $7, warm = $8, runtime_reason = $9,"
        "  machines = $10, reported_us = $11, no_space = $12, disk_holds = $13, seen_at = now()"
        " WHERE n.reported_us <= $11 OR n.seen_at < now() - interval '5 seconds'",
        heartbeat->node_id, report->incarnation, report->data_address, report->runtime,
        report->accelerator, DECIMAL(report->vcpu), DECIMAL(report->memory_mib), heartbeat->warm,
        report->runtime_reason, heartbeat->machines, DECIMAL(heartbeat->time_us),
        report->no_space ?: "", heartbeat->disk_holds);
}

int db_node_purge_silent(struct error *err)
{
    return db_delete_in_steps(
        err, "DELETE FROM nodes WHERE " NEXT_STEP_OF(
                 "nodes", "seen_at < now() - interval '7 days' AND used_vcpu = 0"));
}
