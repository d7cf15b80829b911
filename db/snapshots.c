#include "db/snapshots.h"

#include "db/expressions.h"

#define SNAPSHOT_VIEW \
    "json_build_object('id', id, 'sandbox_id', sandbox_id, 'parent_id', parent_id," \
    " 'snapshot_type', type, 'state', state, 'label', label, 'origin', origin," \
    " 'retention_tier', CASE WHEN label IS NOT NULL THEN 'labelled'" \
    "  WHEN origin IN ('checkpoint', 'fork', 'superseded', 'damaged')" \
    "  THEN 'sandbox' ELSE 'rolling' END," \
    " 'durable', durable, 'stored_bytes', stored_bytes, 'size_bytes', stored_bytes," \
    " 'resources', json_build_object('vcpu', vcpu, 'memory_mib', memory_mib," \
    "  'disk_mib', disk_mib)," \
    " 'template', template, 'template_digest', template_digest, 'failure_reason', failure," \
    " 'created_at', created_at) item"
#define E2B_VIEW \
    "json_build_object('snapshotID', id," \
    " 'names', CASE label WHEN '" E2B_LABEL_PREFIX "' THEN '[]'" \
    " ELSE json_build_array(substr(label, length('" E2B_LABEL_PREFIX "') + 1)) END) item"

int db_snapshot_lock(struct db *transaction, const char *org_id, const char *id, bool *found,
                     struct error *err)
{
    return db_exists(transaction, found, err,
                     "SELECT FROM snapshots WHERE id = $1 AND org_id = $2 FOR UPDATE", id, org_id);
}

int db_snapshot_delete(struct db *transaction, const char *id, struct error *err)
{
    return db_execute(transaction, err, "SELECT forget_snapshot($1)", id);
}

int db_snapshot_use_cached_step(const char *org_id, const char *key, struct cached_step_row **rows,
                                struct error *err)
{
    return db_query(
        NULL, cached_step_row, rows, err,
        "WITH used AS (UPDATE snapshots SET cached_at = now() WHERE id = (SELECT max(id)"
        "    FROM snapshots WHERE org_id = $1 AND label = $2 AND cached_at IS NOT NULL"
        "    AND state = 'ready' AND (durable OR node_id IN (SELECT id FROM nodes"
        "      WHERE NOT closed AND " NODE_IS_ALIVE "))) RETURNING id)"
        " SELECT id snapshot_id, false is_released FROM used UNION ALL"
        " SELECT snapshot_id, true FROM template_releases WHERE org_id = $1 AND digest = $2",
        org_id, key);
}

int db_snapshot_adapt_for_e2b(const char *id, const char *sandbox_id, bool keeps_memory,
                              json_t **view, struct error *err)
{
    return db_query_view(view, err,
                         "UPDATE snapshots SET env = (SELECT env FROM sandboxes WHERE id = $2),"
                         "  type = CASE WHEN $3 THEN type ELSE 'disk' END"
                         " WHERE id = $1 RETURNING " E2B_VIEW,
                         id, sandbox_id, DECIMAL(keeps_memory));
}

int db_snapshot_view(const char *org_id, const char *sandbox_id, const char *id, json_t **view,
                     struct error *err)
{
    return db_query_view(view, err,
                         "SELECT " SNAPSHOT_VIEW " FROM snapshots"
                         " WHERE id = $1 AND org_id = $2 AND sandbox_id = coalesce($3, sandbox_id)",
                         id, org_id, sandbox_id);
}

int db_snapshot_list(const char *org_id, const char *sandbox_id, struct db_page page,
                     struct page_row **rows, struct error *err)
{
    return db_search(
        page_row, rows, err,
        "SELECT id AS key, " SNAPSHOT_VIEW " FROM snapshots"
        " WHERE org_id = $1 AND id < coalesce($2, '~') AND ($4::text IS NULL OR sandbox_id = $4)"
        "  AND cached_at IS NULL ORDER BY id DESC LIMIT $3",
        org_id, page.after, DECIMAL(page.limit), sandbox_id);
}

int db_snapshot_get_source(const char *org_id, const char *id, struct snapshot_source_row **row,
                           struct error *err)
{
    return db_query(NULL, snapshot_source_row, row, err,
                    "SELECT id, type, template, vcpu, memory_mib, disk_mib,"
                    "  replace(template_digest, 'sha256:', '') template_digest"
                    " FROM snapshots WHERE id = $1 AND org_id = $2 AND state = 'ready'",
                    id, org_id);
}

int db_snapshot_get_state(const char *org_id, const char *id, struct snapshot_state_row **row,
                          struct error *err)
{
    return db_query(NULL, snapshot_state_row, row, err,
                    "SELECT state, state = 'ready' is_ready FROM snapshots"
                    " WHERE id = $1 AND org_id = $2",
                    id, org_id);
}

int db_snapshot_list_related(const char *sandbox_id, struct id_value_row **rows, struct error *err)
{
    return db_query(NULL, id_value_row, rows, err,
                    "SELECT p.id FROM snapshots p"
                    " JOIN sandboxes s ON p.sandbox_id = s.id OR p.id = s.snapshot_id"
                    " WHERE s.id = $1",
                    sandbox_id);
}

int db_snapshot_list_e2b(const char *org_id, const char *sandbox_id, const char *name,
                         struct db_page page, struct page_row **rows, struct error *err)
{
    return db_query(
        NULL, page_row, rows, err,
        "SELECT id AS key, " E2B_VIEW " FROM snapshots"
        " WHERE org_id = $1 AND id < coalesce($2, '~') AND state = 'ready'"
        "  AND label IS NOT NULL AND cached_at IS NULL"
        "  AND starts_with(label, '" E2B_LABEL_PREFIX "') AND (sandbox_id = $4) IS NOT false"
        "  AND (id = $5 OR starts_with(label || ':', '" E2B_LABEL_PREFIX "' || $5 || ':'))"
        "    IS NOT false"
        " ORDER BY id DESC LIMIT $3",
        org_id, page.after, DECIMAL(page.limit), sandbox_id, name);
}

int db_snapshot_find_e2b(const char *org_id, const char *id, const char *label,
                         struct e2b_snapshot_row **rows, struct error *err)
{
    return db_query(NULL, e2b_snapshot_row, rows, err,
                    "SELECT id, env FROM snapshots WHERE org_id = $1 AND state = 'ready'"
                    " AND (id = $2 OR (label = $3 AND cached_at IS NULL)) ORDER BY id DESC",
                    org_id, id, label);
}

int db_snapshot_count_of_sandbox(const char *sandbox_id, const char *org_id, int64_t *count,
                                 struct error *err)
{
    return db_query_integer(
        count, err,
        "SELECT count(*) AS number FROM snapshots WHERE sandbox_id = $1 AND org_id = $2",
        sandbox_id, org_id);
}

int db_snapshot_count_labelled(const char *org_id, const char *except_id, int64_t *count,
                               struct error *err)
{
    return db_query_integer(count, err,
                            "SELECT count(*) AS number FROM snapshots WHERE org_id = $1"
                            " AND label IS NOT NULL AND cached_at IS NULL"
                            " AND id IS DISTINCT FROM $2",
                            org_id, except_id);
}

int db_snapshot_count_pending_uploads(const char *node_id, int *count, struct error *err)
{
    return db_count(NULL, count, err, SOURCES_TO_UPLOAD, node_id);
}
