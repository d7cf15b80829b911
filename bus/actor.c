#include "bus/actor.h"

#include <event2/event.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/log.h"

static void actor_free(struct actor *actor)
{
    map_remove(&actor->type->actors, actor->id.text);
    if (actor->type->finish)
        actor->type->finish(actor->state);
    event_free(actor->timer);
    free(actor->state);
    free(actor);
}

static void handle_pending(void *argument)
{
    struct actor *actor = argument;

    while (actor->mailbox.count > 0 || actor->timer_fired) {
        AUTO_EVENT struct bus_event *event = mailbox_take(&actor->mailbox);
        struct error err;

        if (!event)
            actor->timer_fired = false;
        actor->exit_requested = false;
        if (actor->type->receive(actor, event, &err) < 0)
            log_warning("%s: %s", actor->id.text, err.message);
    }
    actor->busy = false;
    if (actor->exit_requested)
        actor_free(actor);
}

static void schedule(struct actor *actor)
{
    if (!actor->busy)
        fiber_spawn(handle_pending, actor);
    actor->busy = true;
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct actor *actor = argument;

    actor->timer_fired = true;
    schedule(actor);
}

struct actor *actor_find(struct actor_type *type, const char *id)
{
    return map_get(&type->actors, id);
}

struct actor *actor_get(struct actor_type *type, const char *id)
{
    struct actor *actor = actor_find(type, id);

    if (actor)
        return actor;
    actor = NEW(struct actor);
    actor->id = id_copy(id);
    actor->type = type;
    actor->state = xcalloc(1, type->state_size);
    actor->timer = check_allocation(evtimer_new(loop_base(), on_timer, actor));
    map_put(&type->actors, actor->id.text, actor);
    return actor;
}

void actor_post(struct actor *actor, struct bus_event *event)
{
    mailbox_post(&actor->mailbox, event);
    schedule(actor);
}

void actor_set_timer(struct actor *actor, int64_t deadline)
{
    int64_t remaining_ms = MAX(deadline - now_ms(), 0);

    actor->timer_fired = false;
    if (deadline == NO_DEADLINE)
        event_del(actor->timer);
    else
        event_add(actor->timer, &(struct timeval){remaining_ms / 1000, remaining_ms % 1000 * 1000});
}

void actor_exit_when_idle(struct actor *actor)
{
    actor->exit_requested = true;
}
