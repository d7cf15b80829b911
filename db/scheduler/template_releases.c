#include "db/scheduler/template_releases.h"

#include "common/template.h"
#include "db/scheduler/template_tags.h"

void db_template_release_insert_built(struct db *transaction, const struct build_outcome *outcome)
{
    db_defer(transaction,
             "INSERT INTO template_releases (org_id, name, digest, snapshot_id, description,"
             "    size_bytes, vcpu, memory_mib, disk_mib, built_at)"
             "  SELECT org_id, template, $2, $3, recipe ->> 'description', $6::int::bigint << 20,"
             "    $4, $5, $6, now() FROM builds WHERE attempt_id = $1"
             " ON CONFLICT (org_id, name, digest) DO UPDATE SET description = excluded.description",
             outcome->attempt_id, outcome->digest, outcome->snapshot_id,
             DECIMAL(outcome->shape->vcpu), DECIMAL(outcome->shape->memory_mib),
             DECIMAL(outcome->shape->disk_mib));
}

int db_template_release_insert_built_in(const struct template_release *release, bool *tagged,
                                        struct error *err)
{
    /* clang-format off */
    return db_exists(
        NULL, tagged, err,
        "WITH added AS (INSERT INTO template_releases (org_id, name, digest, snapshot_id,"
        "    description, size_bytes, vcpu, memory_mib, disk_mib, built_at)"
        "  VALUES ('', $1, $2, $3, $4, $5, $6, $7, $8, to_timestamp($9::bigint / 1e6))"
        "  ON CONFLICT DO NOTHING RETURNING built_at) "
        SET_BUILT_IN_TAGS("SELECT '', $1, '" DEFAULT_TAG "', $2 FROM added"
        "  WHERE NOT EXISTS (SELECT FROM template_releases"
        "    WHERE org_id = '' AND name = $1 AND built_at > added.built_at)"),
        release->name, release->digest, release->snapshot_id, release->description,
        DECIMAL(release->size_bytes), DECIMAL(release->shape->vcpu),
        DECIMAL(release->shape->memory_mib), DECIMAL(release->shape->disk_mib),
        DECIMAL(release->built_us));
    /* clang-format on */
}
