#include "services/scheduler/snapshots/thinning.h"

#include "lib/service/settings.h"
#include "services/scheduler/lifecycle/sandbox.h"

#define THINNED_AT_ONCE "500"

static const char *constant_type(const char *type)
{
    return text_equal(type, "full") ? "full" : text_equal(type, "disk") ? "disk" : "template";
}

struct snapshot snapshot_source_of(const struct change *change)
{
    return (struct snapshot){id_copy(change_text(change, "source")),
                             constant_type(change_text(change, "source_type"))};
}

bool snapshot_is_taken(const struct snapshot *snapshot)
{
    return !text_equal(snapshot->type, "template");
}

void snapshot_begin(struct change *change, const struct snapshot *snapshot)
{
    db_defer(
        change->transaction,
        "WITH s AS (UPDATE sandboxes SET captured_at = now() WHERE id = $1 RETURNING *)"
        " INSERT INTO snapshots (id, type, org_id, sandbox_id, parent_id, label, origin, node_id,"
        "    machine, template, template_digest, vcpu, memory_mib, disk_mib, cached_at)"
        "  SELECT $3, $4, s.org_id, s.id, nearest_snapshot(s.source),"
        "    arguments ->> 'label',"
        "    CASE cause WHEN 'rolling' THEN cause ELSE replace(kind, '_sandbox', '') END,"
        "    node_id, machine, template, template_digest, vcpu, memory_mib, disk_mib,"
        "    CASE WHEN attempt_id IS NOT NULL THEN now() END"
        "  FROM s, operations o WHERE o.id = $2",
        change->sandbox_id, change_text(change, "op_id"), snapshot->id.text, snapshot->type);
}

void snapshot_adopt(struct change *change, int64_t stopped_us)
{
    if (!change_text(change, "op_snapshot_id") ||
        text_equal(change_text(change, "op_snapshot_type"), "template"))
        return;
    db_defer(
        change->transaction,
        "WITH o AS (UPDATE operations SET result = jsonb_strip_nulls(jsonb_build_object("
        "    'snapshot_id', snapshot_id, 'guest_stopped_us', nullif($3::bigint, 0)))"
        "  WHERE id = $2 RETURNING *),"
        " sealed AS (UPDATE snapshots SET state = 'ready' FROM o"
        "  WHERE snapshots.id = o.snapshot_id AND snapshots.state = 'creating')"
        " UPDATE sandboxes s SET source = o.snapshot_id, source_type = o.snapshot_type,"
        "  last_disk = NULL,"
        "  timeline = timeline + (o.kind = 'rollback_sandbox' OR o.prior_state = 'failed')::int"
        " FROM o WHERE s.id = $1",
        change->sandbox_id, change_text(change, "op_id"), DECIMAL(stopped_us));
}

/* The lock keeps the row until the operation names it, which keeps it from then on. */
int snapshot_find(struct change *change, struct snapshot *snapshot, struct error *err)
{
    const char *name = change_text(change, "op_snapshot_name");
    AUTO_RESULT PGresult *row = NULL;
    int found = untyped_query(
        change->transaction, &row, err,
        "SELECT p.id, type, (p.vcpu, p.memory_mib) = (s.vcpu, s.memory_mib) fits"
        " FROM snapshots p JOIN sandboxes s ON p.sandbox_id = s.id OR p.id = s.snapshot_id"
        " WHERE s.id = $1 AND p.state = 'ready' AND $2 IN (p.id, label)"
        " ORDER BY p.created_at DESC LIMIT 1 FOR KEY SHARE OF p",
        change->sandbox_id, name);

    if (found <= 0)
        return found
                   ?: change_refuse(change, "not_found", "sandbox %s has no snapshot '%s'",
                                    change->sandbox_id, name);
    *snapshot = (struct snapshot){id_copy(untyped_text(row, 0, "id")),
                                  constant_type(untyped_text(row, 0, "type"))};
    if (untyped_boolean(row, 0, "fits") || text_equal(snapshot->type, "disk"))
        return 0;
    return change_refuse(change, "conflict",
                         "the sandbox has been resized since %s; create a new one from that",
                         snapshot->id.text);
}

int snapshot_keep_source(struct change *change, struct error *err)
{
    int kept = untyped_query(
        change->transaction, NULL, err,
        "WITH kept AS (UPDATE snapshots p SET origin = 'checkpoint',"
        "    label = coalesce(label, arguments ->> 'label') FROM operations o"
        "  WHERE p.id = $1 AND o.id = $2 AND (label = arguments ->> 'label') IS NOT false"
        "  RETURNING p.id)"
        " UPDATE operations SET result = jsonb_build_object('snapshot_id', kept.id)"
        " FROM kept WHERE operations.id = $2",
        change_text(change, "source"), change_text(change, "op_id"));

    if (kept != 0)
        return kept < 0 ? kept : 0;
    return change_refuse(change, "conflict",
                         "the sandbox rests on %s, which has been deleted or has another label; "
                         "run it to take a new snapshot",
                         change_text(change, "source"));
}

/*
 * Ages are counted in checkpoint intervals. All are kept up to 12 (an hour, by default), then the
 * first of each 12 up to 288 (a day), then the first of each 288 up to 2016 (a week).
 *
 * Each call takes up where the last left off, so that its work does not grow with the table.
 */
int snapshots_thin(struct error *err)
{
    static struct id thinned_to;
    const struct id after = thinned_to;
    AUTO_RESULT PGresult *stretch = NULL;

    TRY(untyped_query(NULL, &stretch, err,
                      "SELECT (SELECT sandbox_id FROM snapshots WHERE sandbox_id > $1"
                      "  ORDER BY sandbox_id OFFSET " THINNED_AT_ONCE " LIMIT 1) last",
                      after.text));
    thinned_to = id_copy(untyped_text(stretch, 0, "last"));
    return untyped_query(
        NULL, NULL, err,
        "WITH aged AS (SELECT id, sandbox_id, state,"
        "    date_part('epoch', created_at) * 1000 / $1::bigint born,"
        "    date_part('epoch', now() - created_at) * 1000 / $1::bigint age FROM snapshots"
        "  WHERE sandbox_id > $2 AND sandbox_id <= coalesce($3, '~') AND (state = 'failed'"
        "    OR (state = 'ready' AND label IS NULL"
        "      AND origin NOT IN ('checkpoint', 'fork', 'superseded', 'damaged')))),"
        " ranked AS (SELECT *, row_number() OVER (PARTITION BY sandbox_id, state,"
        "    floor(born / CASE WHEN age < 288 THEN 12 ELSE 288 END) ORDER BY born) place FROM aged)"
        " SELECT forget_snapshot(id) FROM ranked r"
        " WHERE age > 12 AND (place > 1 OR age > 2016 OR state = 'failed')"
        "  AND NOT is_a_source(id)"
        "  AND NOT EXISTS (SELECT FROM operations WHERE completed_at IS NULL"
        "    AND sandbox_id = r.sandbox_id AND snapshot_id = r.id)",
        DECIMAL(setting_milliseconds(SETTING_CHECKPOINT_INTERVAL)), after.text,
        untyped_text(stretch, 0, "last"));
}
