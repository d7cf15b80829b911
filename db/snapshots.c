#include "db/snapshots.h"

#include "db/nodes.h"
#include "db/parameters.h"
#include "lib/alloc.h"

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
/* A condition on an operation. */
#define ASKS_FOR_ROLLING "arguments ->> 'rolling' = 'true'"

static const char *const salvaged_disk_origins[] = {
    [SALVAGED_DISK_RECOVERY] = "recovery",
    [SALVAGED_DISK_SUPERSEDED] = "superseded",
    [SALVAGED_DISK_DAMAGED] = "damaged",
};

int db_snapshot_lock(struct db *transaction, const char *org_id, const char *id, bool *found,
                     struct error *err)
{
    return db_exists(transaction, found, err,
                     "SELECT FROM snapshots WHERE id = $1 AND org_id = $2 FOR UPDATE", id, org_id);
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
    return db_count(NULL, count, err,
                    "SELECT FROM snapshots WHERE node_id = $1 AND NOT durable AND state = 'ready'"
                    " AND failure IS NULL AND is_a_source(id)",
                    node_id);
}

int db_snapshot_lock_named(struct db *transaction, const char *sandbox_id, const char *name,
                           struct named_snapshot_row **row, struct error *err)
{
    return db_query(
        transaction, named_snapshot_row, row, err,
        "SELECT p.id, type, (p.vcpu, p.memory_mib) = (s.vcpu, s.memory_mib) has_sandbox_size"
        " FROM snapshots p JOIN sandboxes s ON p.sandbox_id = s.id OR p.id = s.snapshot_id"
        " WHERE s.id = $1 AND p.state = 'ready' AND $2 IN (p.id, label)"
        " ORDER BY p.created_at DESC LIMIT 1 FOR KEY SHARE OF p",
        sandbox_id, name);
}

int db_snapshot_find_location(struct db *transaction, const char *id,
                              struct snapshot_location_row **row, struct error *err)
{
    return db_query(transaction, snapshot_location_row, row, err,
                    "SELECT node_id, machine, durable FROM snapshots WHERE id = $1", id);
}

int db_snapshot_is_unreachable(struct db *transaction, const char *id, bool *is_unreachable,
                               struct error *err)
{
    return db_exists(transaction, is_unreachable, err,
                     "SELECT FROM snapshots JOIN leases USING (node_id)"
                     " WHERE id = $1 AND NOT durable AND lost",
                     id);
}

int db_snapshot_find_durable_source(struct db *transaction, const char *sandbox_id,
                                    struct durable_source_row **row, struct error *err)
{
    return db_query(transaction, durable_source_row, row, err,
                    "WITH RECURSIVE ancestors AS (SELECT * FROM snapshots"
                    "    WHERE id = (SELECT source FROM sandboxes WHERE id = $1)"
                    "  UNION SELECT p.* FROM snapshots p JOIN ancestors a ON p.id = a.parent_id"
                    "    WHERE NOT a.durable AND a.sandbox_id = $1)"
                    " SELECT id, type FROM (SELECT id, type, 1 rank FROM ancestors WHERE durable"
                    "  UNION ALL SELECT durable_source, durable_source_type, 2 FROM sandboxes"
                    "    WHERE id = $1) found"
                    " WHERE id IS NOT NULL ORDER BY rank LIMIT 1",
                    sandbox_id);
}

int db_snapshot_check_survey(const struct store_survey *survey, struct surveyed_snapshot_row **rows,
                             struct error *err)
{
    AUTO_FREE char *names = db_join_names(survey->names);
    AUTO_FREE char *held = db_join_names(survey->held);

    return db_query(NULL, surveyed_snapshot_row, rows, err,
                    "SELECT asked id, s.id IS NOT NULL is_needed"
                    " FROM unnest(string_to_array($1, ' ')) asked"
                    " LEFT JOIN snapshots s ON s.id = asked AND s.state <> 'failed'"
                    " WHERE CASE WHEN s.id IS NOT NULL THEN NOT durable"
                    "  WHEN asked IN (SELECT snapshot_id FROM template_releases) THEN false"
                    "  WHEN asked = ANY (string_to_array($2, ' ')) OR is_a_source(asked) THEN false"
                    "  ELSE asked NOT IN (SELECT unnest(held) FROM stores"
                    "    WHERE seen_at > now() - interval '1 hour') END",
                    names, held);
}

int db_snapshot_seek_sandbox(const char *after, int64_t offset, struct id_value_row **row,
                             struct error *err)
{
    return db_query(NULL, id_value_row, row, err,
                    "SELECT sandbox_id id FROM snapshots WHERE sandbox_id > $1"
                    " ORDER BY sandbox_id OFFSET $2 LIMIT 1",
                    after, DECIMAL(offset));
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

void db_snapshot_begin(struct db *transaction, const char *id, enum snapshot_type type,
                       const char *operation_id)
{
    db_defer(
        transaction,
        "INSERT INTO snapshots (id, type, org_id, sandbox_id, parent_id, label, origin, node_id,"
        "    machine, template, template_digest, vcpu, memory_mib, disk_mib, cached_at)"
        "  SELECT $1, $2, s.org_id, s.id, nearest_snapshot(s.source), arguments ->> 'label',"
        "    CASE WHEN cause = 'rolling' OR " ASKS_FOR_ROLLING " THEN 'rolling'"
        "      ELSE replace(kind, '_sandbox', '') END,"
        "    node_id, machine, template, template_digest, vcpu, memory_mib, disk_mib,"
        "    CASE WHEN attempt_id IS NOT NULL THEN now() END"
        "  FROM operations o JOIN sandboxes s ON s.id = o.sandbox_id WHERE o.id = $3",
        id, snapshot_type_name(type), operation_id);
}

void db_snapshot_mark_ready(struct db *transaction, const char *id)
{
    db_defer(transaction,
             "UPDATE snapshots SET state = 'ready' WHERE id = $1 AND state = 'creating'", id);
}

void db_snapshot_mark_failed(struct db *transaction, const char *id, const char *failure)
{
    db_defer(
        transaction,
        "UPDATE snapshots SET state = 'failed', failure = $2 WHERE id = $1 AND state = 'creating'",
        id, failure);
}

int db_snapshot_record_upload(const char *node_id, const struct capture *upload, struct error *err)
{
    return db_execute(NULL, err,
                      "UPDATE snapshots SET durable = $3::text IS NULL, failure = $3,"
                      "  stored_bytes = CASE WHEN $3 IS NULL THEN $2::bigint END"
                      " WHERE id = $1 AND node_id = $4 AND NOT durable AND state <> 'failed'",
                      upload->snapshot_id, DECIMAL(upload->stored_bytes), upload->error, node_id);
}

int db_snapshot_insert_salvaged_disk(struct db *transaction, const struct salvaged_disk *disk,
                                     bool *inserted, struct error *err)
{
    return db_exists(
        transaction, inserted, err,
        "INSERT INTO snapshots (id, type, state, origin, org_id, sandbox_id, parent_id, node_id,"
        "    template, template_digest, vcpu, memory_mib, disk_mib)"
        "  SELECT $2, 'disk', 'ready', $8, org_id, id,"
        "    (SELECT id FROM snapshots WHERE id = s.source AND $7), $3, template, template_digest,"
        "    $4, $5, $6 FROM sandboxes s WHERE id = $1 AND state <> 'deleted'"
        " ON CONFLICT DO NOTHING",
        disk->sandbox_id, disk->snapshot_id, disk->node_id, DECIMAL(disk->shape.vcpu),
        DECIMAL(disk->shape.memory_mib), DECIMAL(disk->shape.disk_mib),
        DECIMAL(disk->follows_source), salvaged_disk_origins[disk->origin]);
}

int db_snapshot_make_checkpoint(struct db *transaction, const char *id, const char *operation_id,
                                bool *found, struct error *err)
{
    return db_exists(transaction, found, err,
                     "UPDATE snapshots p"
                     " SET origin = CASE WHEN " ASKS_FOR_ROLLING
                     " THEN origin ELSE 'checkpoint' END,"
                     "  label = coalesce(label, arguments ->> 'label') FROM operations o"
                     " WHERE p.id = $1 AND o.id = $2"
                     "  AND (label = arguments ->> 'label') IS NOT false",
                     id, operation_id);
}

void db_snapshot_forget(struct db *transaction, const char *id)
{
    db_defer(transaction, "SELECT forget_snapshot($1)", id);
}

void db_snapshot_forget_unlabelled(struct db *transaction, const char *sandbox_id)
{
    db_defer(transaction,
             "SELECT forget_snapshot(id) FROM snapshots WHERE sandbox_id = $1"
             "  AND (label IS NULL OR state <> 'ready') ORDER BY id",
             sandbox_id);
}

int db_snapshot_purge_build_cache(const char *age, struct error *err)
{
    return db_execute(
        NULL, err,
        "SELECT forget_snapshot(id) FROM snapshots WHERE cached_at < now() - $1::interval", age);
}

int db_snapshot_thin(const char *after, const char *last, int64_t interval_ms, struct error *err)
{
    return db_execute(
        NULL, err,
        "WITH aged AS (SELECT id, sandbox_id, state,"
        "    date_part('epoch', created_at) * 1000 / $1::bigint taken,"
        "    date_part('epoch', now() - created_at) * 1000 / $1::bigint age FROM snapshots"
        "  WHERE sandbox_id > $2 AND sandbox_id <= coalesce($3, '~') AND (state = 'failed'"
        "    OR (state = 'ready' AND label IS NULL"
        "      AND origin NOT IN ('checkpoint', 'fork', 'superseded', 'damaged')))),"
        " ranked AS (SELECT *, row_number() OVER (PARTITION BY sandbox_id, state,"
        "    floor(taken / CASE WHEN age < 288 THEN 12 ELSE 288 END) ORDER BY taken) rank"
        "  FROM aged)"
        " SELECT forget_snapshot(id) FROM ranked r"
        " WHERE age > 12 AND (rank > 1 OR age > 2016 OR state = 'failed')"
        "  AND NOT is_a_source(id)"
        "  AND NOT EXISTS (SELECT FROM operations WHERE completed_at IS NULL"
        "    AND sandbox_id = r.sandbox_id AND snapshot_id = r.id)",
        DECIMAL(interval_ms), after, last);
}
