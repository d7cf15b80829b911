#include "services/scheduler/templates.h"

#include "bus/bus.h"
#include "db/pools.h"
#include "db/template_releases.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/service/settings.h"

int templates_announce_pools(struct error *err)
{
    AUTO_ROWS struct pooled_vm_kind_row *kinds = NULL;
    AUTO_OWNING_LIST struct list pools = {0};
    AUTO_OWNING_LIST struct list shapes = {0};

    TRY(db_pool_list_vm_kinds(setting_text(SETTING_POOL), &kinds, err));
    for (size_t i = 0; i < db_row_count(kinds); i++) {
        const struct pooled_vm_kind_row *kind = &kinds[i];
        struct shape *shape = NEW(struct shape);
        struct stock *pool = NEW(struct stock);

        *shape = (struct shape){kind->vcpu, kind->memory_mib, kind->disk_mib};
        *pool = (struct stock){
            .source = kind->source,
            .source_type = kind->source_type,
            .shape = shape,
            .count = kind->minimum,
            .most = kind->maximum,
            .paused = kind->is_of_snapshot,
        };
        list_add(&shapes, shape);
        list_add(&pools, pool);
    }
    bus_publish((struct publication){POOL_CONFIGURED, CLUSTER,
                                     .body = MESSAGE(pool_plan, list_array(&pools))});
    return 0;
}

int templates_handle_imported(struct bus_event *event, struct error *err)
{
    bool is_new_default;

    TRY(db_template_release_insert_built_in(event->body, &is_new_default, err));
    return is_new_default ? templates_announce_pools(err) : 0;
}

int templates_handle_policy_query(struct bus_event *event, struct error *err)
{
    const char *snapshot_id = ((const struct start_policy *)event->body)->snapshot_id;
    AUTO_ROWS struct start_policy_row *row = NULL;

    TRY(db_template_release_get_start_policy(snapshot_id, &row, err));
    bus_publish((struct publication){
        .kind = START_POLICY_FOUND,
        .id = snapshot_id,
        .trace = event_trace_context(event),
        .body = MESSAGE(start_policy, snapshot_id, row ? row->org_id : NULL,
                        row ? row->network_policy : NULL),
        .scope = event->scope.text,
    });
    return 0;
}
