#include "services/scheduler/catalog.h"

#include "bus/bus.h"
#include "lib/db.h"
#include "lib/settings.h"
#include "schemas/template.h"

int catalog_hear_template(struct bus_event *event, struct error *err)
{
    const struct template_release *release = event->body;
    int tagged =
        db_query(NULL, NULL, err,
                 "WITH added AS (INSERT INTO template_releases (org_id, name, digest, snapshot_id, "
                 "description,"
                 "    size_bytes, vcpu, memory_mib, disk_mib, built_at)"
                 "  VALUES ('', $1, $2, $3, $4, $5, $6, $7, $8, to_timestamp($9::bigint / 1e6))"
                 "  ON CONFLICT DO NOTHING RETURNING built_at)"
                 " INSERT INTO template_tags SELECT '', $1, '" DEFAULT_TAG
                 "', $2 FROM added WHERE NOT EXISTS ("
                 "  SELECT FROM template_releases WHERE org_id = '' AND name = $1 AND built_at > "
                 "added.built_at)"
                 " ON CONFLICT (org_id, name, tag) DO UPDATE SET digest = $2",
                 release->name, release->digest, release->snapshot_id, release->description,
                 DECIMAL(release->size_bytes), DECIMAL(release->shape->vcpu),
                 DECIMAL(release->shape->memory_mib), DECIMAL(release->shape->disk_mib),
                 DECIMAL(release->built_us));

    return tagged > 0 ? catalog_announce_pools(err) : tagged;
}

int catalog_announce_pools(struct error *err)
{
    AUTO_ROWS PGresult *release = NULL;
    int found = db_query(
        NULL, &release, err,
        "SELECT * FROM template_tags JOIN template_releases USING (org_id, name, digest)"
        " WHERE org_id = '' AND name = '" DEFAULT_TEMPLATE "' AND tag = '" DEFAULT_TAG "'");

    if (found <= 0)
        return found;

    struct shape shape = {db_integer(release, 0, "vcpu"), db_integer(release, 0, "memory_mib"),
                          db_integer(release, 0, "disk_mib")};
    const struct stock *stocks[] = {
        &(struct stock){db_text(release, 0, "snapshot_id"), &shape, setting_integer(SETTING_POOL)},
        NULL};
    bus_publish((struct publication){POOL_CONFIGURED, CLUSTER, .body = MESSAGE(pool_plan, stocks)});
    return 0;
}
