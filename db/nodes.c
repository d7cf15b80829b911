#include "db/nodes.h"

#include "db/expressions.h"

#define ROUND_ENDS_AFTER "interval '5 seconds'"

/* Joins each sandbox `s` to its newest operation of cause $2 in the current round of node $1. */
#define SELECT_ATTEMPTS \
    "SELECT s.id, s.org_id, o.id IS NOT NULL is_attempted, o.completed_at IS NOT NULL has_failed," \
    "  o.error FROM sandboxes s LEFT JOIN LATERAL (SELECT * FROM operations" \
    "  WHERE sandbox_id = s.id AND cause = $2 AND state <> 'succeeded'" \
    "    AND created_at >= (SELECT turned_at FROM nodes WHERE id = $1)" \
    "  ORDER BY position DESC LIMIT 1) o ON true"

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
                    NODE_CLOSING_CAUSE);
}

int db_node_list_sandboxes_to_wake(const char *id, struct drain_sandbox_row **rows,
                                   struct error *err)
{
    return db_query(NULL, drain_sandbox_row, rows, err,
                    SELECT_ATTEMPTS " WHERE s.wakes_with = $1 AND s.state <> 'deleted'", id,
                    NODE_OPENING_CAUSE);
}
