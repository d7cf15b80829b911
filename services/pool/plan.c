#include "services/pool/plan.h"

#include <string.h>

#include "bus/actor.h"
#include "bus/bus.h"
#include "common/shape.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/text.h"
#include "services/pool/demand.h"

/* A refill waits this long, so that it does not take CPU from the new sandbox's first command. */
#define REFILL_DELAY_MS 50
#define NODE_TIMEOUT SECONDS(10)

/* The state of a node's actor. */
struct node {
    int64_t seen_at;
    bool refill_is_pending, is_closed;
};

static int receive(struct actor *actor, struct bus_event *event, struct error *err);

static struct actor_type nodes = {sizeof(struct node), receive};
/* The latest pool.configured event, or NULL. */
static struct bus_event *configuration;

static const struct stock *const *configured_pools(void)
{
    return ((const struct pool_plan *)configuration->body)->stocks;
}

/*
 * The open nodes get equal shares, and the remainder goes to those whose names sort first. Closed
 * nodes get nothing, unless every node is closed.
 */
static int64_t share_of(const struct actor *actor, int64_t total)
{
    bool is_closed = ((const struct node *)actor->state)->is_closed;
    int64_t count = 0, rank = 0;
    const struct actor *other;

    MAP_EACH (&nodes.actors, other) {
        if (((const struct node *)other->state)->is_closed == is_closed) {
            rank += strcmp(other->id.text, actor->id.text) < 0;
            count++;
        } else if (is_closed) {
            return 0;
        }
    }
    if (count == 0)
        return 0;
    return total / count + (rank < total % count ? 1 : 0);
}

static void publish_share(const struct actor *actor)
{
    AUTO_OWNING_LIST struct list shares = {0};

    if (!configuration)
        return;
    for (const struct stock *const *pool = configured_pools(); *pool; pool++) {
        struct stock *share = NEW(struct stock);

        *share = **pool;
        share->count = share_of(actor, demand_pool_size(*pool));
        share->most = 0;
        list_add(&shares, share);
    }
    bus_publish((struct publication){
        .kind = POOL_RESIZED,
        .id = actor->id.text,
        .body = MESSAGE(pool_plan, list_array(&shares)),
        .scope = actor->id.text,
    });
}

/* A node's report is answered at once, and a claim of a warm VM after REFILL_DELAY_MS. */
static int receive(struct actor *actor, struct bus_event *event, struct error *err UNUSED)
{
    struct node *node = actor->state;

    if (event)
        node->seen_at = now_ms();
    if (event && node->refill_is_pending)
        return 0;
    if (now_ms() >= node->seen_at + NODE_TIMEOUT) {
        actor_exit_when_idle(actor);
        return 0;
    }
    node->refill_is_pending = event && event->kind == VM_CLAIMED;
    if (node->refill_is_pending) {
        actor_set_timer(actor, node->seen_at + REFILL_DELAY_MS);
    } else {
        publish_share(actor);
        actor_set_timer(actor, node->seen_at + NODE_TIMEOUT);
    }
    return 0;
}

int plan_handle_configuration(struct bus_event *event, struct error *err UNUSED)
{
    bool had_no_pools = !configuration || !*configured_pools();
    const struct actor *actor;

    release_event(&configuration);
    configuration = event_ref(event);
    demand_expire();
    /* The first pool is filled at once. Later changes wait for each node's next report. */
    if (had_no_pools)
        MAP_EACH (&nodes.actors, actor)
            publish_share(actor);
    return 0;
}

int plan_handle_node_report(struct bus_event *event, struct error *err UNUSED)
{
    actor_post(actor_get(&nodes, event->scope.text), event);
    return 0;
}

int plan_handle_lease(struct bus_event *event, struct error *err UNUSED)
{
    const struct lease_grant *grant = event->body;
    struct actor *actor = actor_find(&nodes, event->scope.text);

    if (actor)
        ((struct node *)actor->state)->is_closed = grant->closed;
    return 0;
}

int plan_handle_claim(struct bus_event *event, struct error *err UNUSED)
{
    const struct vm_claim *claim = event->body;
    struct vm_kind kind = vm_kind_of(claim->spec->source, claim->spec->shape);

    if (!configuration || claim->repeated)
        return 0;
    for (const struct stock *const *pool = configured_pools(); *pool; pool++)
        if (text_equal(vm_kind_of((*pool)->source, (*pool)->shape).text, kind.text))
            demand_record_claim(*pool, claim->vm_id);
    if (claim->warm)
        actor_post(actor_get(&nodes, event->scope.text), event);
    return 0;
}
