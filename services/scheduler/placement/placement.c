#include "services/scheduler/placement/placement.h"

#include <stdarg.h>

#include "common/no_capacity.h"
#include "common/shape.h"
#include "db/nodes.h"
#include "db/orgs.h"
#include "db/snapshots.h"
#include "lib/service/settings.h"
#include "services/scheduler/placement/retry.h"
#include "services/scheduler/placement/shortlist.h"

/* A placement's requirements, together with the memory that they point into. */
struct search {
    struct node_requirements requirements;
    struct snapshot_location_row *snapshot;
    struct vm_kind vm_kind;
    char *shortlist;
};

static void search_done(struct search *search)
{
    release_rows(&search->snapshot);
    free(search->shortlist);
}

static int search_init(struct search *search, struct db *db, const struct placement *placement,
                       struct error *err)
{
    struct node_requirements *requirements = &search->requirements;
    bool is_template = placement->source_type == SNAPSHOT_TYPE_TEMPLATE;

    if (!is_template)
        TRY(db_snapshot_find_location(db, placement->source, &search->snapshot, err));
    search->vm_kind = vm_kind_of(placement->source, &placement->shape);
    search->shortlist = shortlist_make(placement->source, is_template, &placement->shape);
    *requirements = (struct node_requirements){
        .sandbox_id = placement->sandbox_id,
        .vcpu = placement->shape.vcpu,
        .memory_mib = placement->shape.memory_mib,
        .vm_kind = search->vm_kind.text,
        .snapshot_id = is_template ? NULL : placement->source,
        .shortlist = search->shortlist,
    };

    /* A snapshot has no row if it was deleted while it was still a sandbox's source. */
    const struct snapshot_location_row *snapshot = search->snapshot;
    if (snapshot) {
        requirements->snapshot_node_id = snapshot->node_id;
        requirements->required_node_id = snapshot->durable ? NULL : snapshot->node_id;
    }
    if (placement->source_type == SNAPSHOT_TYPE_FULL)
        requirements->machine =
            snapshot && snapshot->machine ? snapshot->machine : placement->last_machine;
    return 0;
}

static void accept_node(struct placement *placement, const struct chosen_node_row *node)
{
    placement->result = PLACEMENT_FOUND;
    placement->node_id = id_copy(node->id);
    placement->node_instance_id = id_copy(node->instance_id);
}

PRINTF(3, 4)
static void refuse(struct placement *placement, enum placement_result result, const char *format,
                   ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(placement->refusal, sizeof(placement->refusal), format, arguments);
    va_end(arguments);
    placement->result = result;
}

static void check_limit(struct placement *placement, int64_t wanted, int64_t used, int64_t maximum,
                        const char *unit)
{
    if (placement->result == PLACEMENT_UNDECIDED && maximum >= 0 && used + wanted > maximum)
        refuse(placement, PLACEMENT_OVER_QUOTA,
               "the organization may use %ld %s at once, and uses %ld; suspend or delete a "
               "sandbox, or ask the operator for more",
               maximum, unit, used);
}

/* The organization's row stays locked, so that concurrent placements cannot both pass. */
static int check_quota(struct db *db, struct placement *placement, struct error *err)
{
    const struct shape *shape = &placement->shape;
    AUTO_ROWS struct org_vm_quota_row *quota = NULL;

    TRY(db_org_lock_vm_quota(db, placement->quota_org_id, &quota, err));
    if (!quota)
        return 0;
    check_limit(placement, shape->vcpu, quota->used_vcpu, quota->max_vcpu, "vCPUs");
    check_limit(placement, shape->memory_mib, quota->used_memory_mib, quota->max_memory_mib,
                "MiB of memory");
    return 0;
}

static int explain_no_open_node(struct db *db, struct placement *placement, struct error *err)
{
    AUTO_ROWS struct unhealthy_node_row *node = NULL;

    TRY(db_node_find_unhealthy(db, &node, err));
    if (node)
        refuse(placement, PLACEMENT_NO_CAPACITY, "no node is running and open; %s is unhealthy: %s",
               node->id, node->fault);
    else
        refuse(placement, PLACEMENT_NO_CAPACITY, "no node is running and open");
    return 0;
}

/* No node is suitable now. Decides whether to wait, and otherwise names the cause. */
static int wait_or_refuse(struct db *db, struct placement *placement,
                          const struct node_requirements *need, struct error *err)
{
    AUTO_ROWS struct open_nodes_summary *nodes = NULL;

    TRY(db_node_summarize_open(db, need, &nodes, err));
    if (nodes->count > 0 && !nodes->any_is_large_enough) {
        refuse(placement, PLACEMENT_NO_CAPACITY,
               "no node is large enough for %ld vCPUs and %ld MiB; ask for less, or raise a "
               "node's --cpu-overcommit or --memory-overcommit",
               need->vcpu, need->memory_mib);
    } else if (placement->waited_ms < setting_milliseconds(SETTING_QUEUE_TIMEOUT)) {
        placement->result = PLACEMENT_WAIT;
        placement_note_waiting();
    } else if (nodes->count == 0) {
        return explain_no_open_node(db, placement, err);
    } else if (!nodes->any_can_fetch) {
        refuse(placement, PLACEMENT_NO_CAPACITY,
               "%s is not durable yet, and the one node that has it is unavailable",
               placement->source);
    } else if (!nodes->any_can_restore) {
        refuse(placement, PLACEMENT_NO_CAPACITY,
               "%s needs the VMM build, accelerator and CPU '%s', which no open node has",
               placement->source, need->machine);
    } else if (nodes->no_space) {
        refuse(placement, PLACEMENT_NO_CAPACITY, "no node has disk space for another sandbox: %s",
               nodes->no_space);
    } else {
        refuse(placement, PLACEMENT_NO_CAPACITY,
               NODES_ARE_FULL ": none has room for %ld vCPUs and %ld MiB; delete a sandbox, or "
                              "raise a node's --cpu-overcommit or --memory-overcommit",
               need->vcpu, need->memory_mib);
    }
    return 0;
}

int placement_choose(struct db *db, struct placement *placement, struct error *err)
{
    AUTO(search_done) struct search search = {0};
    AUTO_RECORDS struct db_records requirements = {0};
    AUTO_ROWS struct chosen_node_row *node = NULL;

    if (placement->quota_org_id)
        TRY(check_quota(db, placement, err));
    if (placement->result == PLACEMENT_OVER_QUOTA)
        return 0;
    TRY(search_init(&search, db, placement, err));
    db_node_add_requirements(&requirements, &search.requirements);
    TRY(db_node_choose(db, NODE_SEARCH_SHORTLIST, &requirements, &node, err));
    if (!node)
        TRY(db_node_choose(db, NODE_SEARCH_ALL, &requirements, &node, err));
    if (!node)
        return wait_or_refuse(db, placement, &search.requirements, err);
    accept_node(placement, node);
    return 0;
}

/* Accepts the node if the VM fits beside the others of the batch that were placed there. */
static void accept_node_if_it_fits(const struct list *placements,
                                   const struct chosen_node_row *node)
{
    int64_t vcpu = 0, memory_mib = 0;
    struct placement *own = NULL;

    for (size_t i = 0; i < placements->count; i++) {
        struct placement *placement = placements->items[i];

        if (text_equal(placement->sandbox_id, node->sandbox_id))
            own = placement;
        else if (!text_equal(placement->node_id.text, node->id))
            continue;
        vcpu += placement->shape.vcpu;
        memory_mib += placement->shape.memory_mib;
    }
    if (own && vcpu <= node->free_vcpu && memory_mib <= node->free_memory_mib)
        accept_node(own, node);
}

int placement_choose_without_waiting(struct db *db, const struct list *placements,
                                     struct error *err)
{
    AUTO_RECORDS struct db_records requirements = {0};
    AUTO_ROWS struct chosen_node_row *nodes = NULL;

    for (size_t i = 0; i < placements->count; i++) {
        const struct placement *placement = placements->items[i];
        AUTO(search_done) struct search search = {0};

        if (placement->quota_org_id)
            continue;
        TRY(search_init(&search, db, placement, err));
        db_node_add_requirements(&requirements, &search.requirements);
    }
    if (requirements.array)
        TRY(db_node_choose(db, NODE_SEARCH_NO_WAIT, &requirements, &nodes, err));
    for (size_t i = 0; nodes && i < db_row_count(nodes); i++)
        accept_node_if_it_fits(placements, &nodes[i]);
    return 0;
}
