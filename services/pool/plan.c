#include "services/pool/plan.h"

#include <string.h>

#include "bus/actor.h"
#include "bus/bus.h"
#include "common/shape.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/text.h"
#include "services/pool/demand.h"

/* A refill waits this long, so as not to take the CPU from the first command of the new sandbox. */
#define REFILL_DELAY_MS 50
#define NODE_LOST_AFTER SECONDS(10)

struct node {
    int64_t heard_at;
    bool refill_due, closed;
};

static int receive(struct actor *actor, struct bus_event *event, struct error *err);

static struct actor_type nodes = {sizeof(struct node), receive};
static struct bus_event *configuration;

static const struct stock *const *pools(void)
{
    return ((const struct pool_plan *)configuration->body)->stocks;
}

/* Even shares among the open nodes, if any is, with the remainder going to the first by name. */
static int64_t share_of(const struct actor *actor, int64_t total)
{
    bool closed = ((const struct node *)actor->state)->closed;
    int64_t count = 0, rank = 0;
    const struct actor *other;

    MAP_EACH (&nodes.actors, other) {
        if (((const struct node *)other->state)->closed == closed) {
            rank += strcmp(other->id.text, actor->id.text) < 0;
            count++;
        } else if (closed) {
            return 0;
        }
    }
    return count ? total / count + (rank < total % count) : 0;
}

static void resize(const struct actor *actor)
{
    AUTO_OWNING_LIST struct list stocks = {0};

    if (!configuration)
        return;
    for (const struct stock *const *pool = pools(); *pool; pool++) {
        struct stock *stock = NEW(struct stock);

        *stock = **pool;
        stock->count = share_of(actor, demand_size(*pool));
        stock->most = 0;
        list_add(&stocks, stock);
    }
    bus_publish((struct publication){POOL_RESIZED, actor->id.text,
                                     .body = MESSAGE(pool_plan, list_array(&stocks)),
                                     .scope = actor->id.text});
}

static int receive(struct actor *actor, struct bus_event *event, struct error *err UNUSED)
{
    struct node *node = actor->state;

    if (event)
        node->heard_at = now_ms();
    if (event && node->refill_due)
        return 0;
    if (now_ms() >= node->heard_at + NODE_LOST_AFTER) {
        actor_exit_when_idle(actor);
        return 0;
    }
    node->refill_due = event && event->kind == VM_CLAIMED;
    if (!node->refill_due)
        resize(actor);
    actor_set_timer(actor, node->heard_at + (node->refill_due ? REFILL_DELAY_MS : NODE_LOST_AFTER));
    return 0;
}

int plan_configure(struct bus_event *event, struct error *err UNUSED)
{
    const struct actor *actor;
    bool was_empty = !configuration || !*pools();

    release_event(&configuration);
    configuration = event_ref(event);
    demand_expire();
    MAP_EACH (&nodes.actors, actor)
        if (was_empty)
            resize(actor);
    return 0;
}

int plan_hear_node(struct bus_event *event, struct error *err UNUSED)
{
    actor_post(actor_get(&nodes, event->scope.text), event);
    return 0;
}

int plan_hear_lease(struct bus_event *event, struct error *err UNUSED)
{
    struct actor *actor = actor_find(&nodes, event->scope.text);

    if (actor)
        ((struct node *)actor->state)->closed = ((const struct lease_grant *)event->body)->closed;
    return 0;
}

int plan_hear_claim(struct bus_event *event, struct error *err)
{
    const struct vm_claim *claim = event->body;
    struct vm_kind kind = vm_kind_of(claim->spec->source, claim->spec->shape);

    if (!configuration || claim->repeated)
        return 0;
    for (const struct stock *const *pool = pools(); *pool; pool++)
        if (text_equal(vm_kind_of((*pool)->source, (*pool)->shape).text, kind.text))
            demand_note(*pool, claim->vm_id);
    return claim->warm ? plan_hear_node(event, err) : 0;
}
