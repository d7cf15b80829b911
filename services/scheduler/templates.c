#include "services/scheduler/templates.h"

#include "bus/bus.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/postgres/query.h"
#include "lib/service/settings.h"

int catalog_hear_template(struct bus_event *event, struct error *err)
{
    const struct template_release *release = event->body;
    int tagged = untyped_query(
        NULL, NULL, err,
        "WITH added AS (INSERT INTO template_releases (org_id, name, digest, snapshot_id,"
        "    description, size_bytes, vcpu, memory_mib, disk_mib, built_at)"
        "  VALUES ('', $1, $2, $3, $4, $5, $6, $7, $8, to_timestamp($9::bigint / 1e6))"
        "  ON CONFLICT DO NOTHING RETURNING built_at)"
        " INSERT INTO template_tags SELECT '', $1, '" DEFAULT_TAG "', $2 FROM added"
        "  WHERE NOT EXISTS (SELECT FROM template_releases"
        "    WHERE org_id = '' AND name = $1 AND built_at > added.built_at)"
        " ON CONFLICT (org_id, name, tag) DO UPDATE SET digest = $2",
        release->name, release->digest, release->snapshot_id, release->description,
        DECIMAL(release->size_bytes), DECIMAL(release->shape->vcpu),
        DECIMAL(release->shape->memory_mib), DECIMAL(release->shape->disk_mib),
        DECIMAL(release->built_us));

    return tagged > 0 ? catalog_announce_pools(err) : tagged;
}

int catalog_announce_pools(struct error *err)
{
    AUTO_OWNING_LIST struct list stocks = {0};
    AUTO_OWNING_LIST struct list shapes = {0};
    AUTO_RESULT PGresult *kinds = NULL;
    int count;

    /* Two tags of one release share their VMs. */
    TRY(count =
            untyped_query(NULL, &kinds, err,
                          "SELECT source, vcpu, memory_mib, disk_mib, max(source_type) source_type,"
                          "  max(minimum) minimum, max(maximum) maximum,"
                          "  bool_or(snapshot_id IS NOT NULL) paused"
                          " FROM " POOL_KINDS("$1") " GROUP BY 1, 2, 3, 4",
                          setting_text(SETTING_POOL)));
    for (int row = 0; row < count; row++) {
        struct shape *shape = NEW(struct shape);
        struct stock *stock = NEW(struct stock);

        *shape = (struct shape){untyped_integer(kinds, row, "vcpu"),
                                untyped_integer(kinds, row, "memory_mib"),
                                untyped_integer(kinds, row, "disk_mib")};
        *stock = (struct stock){untyped_text(kinds, row, "source"),
                                shape,
                                .count = untyped_integer(kinds, row, "minimum"),
                                .most = untyped_integer(kinds, row, "maximum"),
                                .source_type =
                                    snapshot_type_parse(untyped_text(kinds, row, "source_type")),
                                .paused = untyped_boolean(kinds, row, "paused")};
        list_add(&shapes, shape);
        list_add(&stocks, stock);
    }
    bus_publish((struct publication){POOL_CONFIGURED, CLUSTER,
                                     .body = MESSAGE(pool_plan, list_array(&stocks))});
    return 0;
}
