#include "db/scheduler/snapshots.h"

#include "db/expressions.h"
#include "lib/alloc.h"

static const char *const saved_disk_origins[] = {
    [SAVED_DISK_RECOVERY] = "recovery",
    [SAVED_DISK_SUPERSEDED] = "superseded",
    [SAVED_DISK_DAMAGED] = "damaged",
};

void db_snapshot_begin(struct db *transaction, const char *id, enum snapshot_type type,
                       const char *operation_id)
{
    db_defer(
        transaction,
        "INSERT INTO snapshots (id, type, org_id, sandbox_id, parent_id, label, origin, node_id,"
        "    machine, template, template_digest, vcpu, memory_mib, disk_mib, cached_at)"
        "  SELECT $1, $2, s.org_id, s.id, nearest_snapshot(s.source), arguments ->> 'label',"
        "    CASE cause WHEN 'rolling' THEN cause ELSE replace(kind, '_sandbox', '') END,"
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

int db_snapshot_insert_saved_disk(struct db *transaction, const struct saved_disk *disk,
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
        DECIMAL(disk->follows_source), saved_disk_origins[disk->origin]);
}

int db_snapshot_make_checkpoint(struct db *transaction, const char *id, const char *operation_id,
                                bool *found, struct error *err)
{
    return db_exists(transaction, found, err,
                     "UPDATE snapshots p SET origin = 'checkpoint',"
                     "  label = coalesce(label, arguments ->> 'label') FROM operations o"
                     " WHERE p.id = $1 AND o.id = $2"
                     "  AND (label = arguments ->> 'label') IS NOT false",
                     id, operation_id);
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

int db_snapshot_node_is_uploading(const char *node_id, bool *is_uploading, struct error *err)
{
    return db_exists(NULL, is_uploading, err, SOURCES_TO_UPLOAD, node_id);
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

int db_snapshot_seek_sandbox(const char *after, int64_t offset, struct id_value_row **row,
                             struct error *err)
{
    return db_query(NULL, id_value_row, row, err,
                    "SELECT sandbox_id id FROM snapshots WHERE sandbox_id > $1"
                    " ORDER BY sandbox_id OFFSET $2 LIMIT 1",
                    after, DECIMAL(offset));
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
