#include "services/api/ports/ingress_revocation.h"

#include "bus/bus.h"

/* In case the event is lost. */
#define LOOK_MS SECONDS(30)

static void stand_guard(void *argument)
{
    struct ingress_watch *guard = argument;
    AUTO_UNWATCH struct bus_watch *watch = bus_watch(INGRESS_CLOSED, guard->id);
    struct error err;

    while (bus_watch_next(watch, deadline_in(LOOK_MS), NULL) != -ECANCELED) {
        bool is_open;

        if (guard->check(guard->id, &is_open, &err) < 0 || is_open)
            continue;
        if (guard->reason)
            *guard->reason = "revoked";
        fiber_cancel(guard->ward);
        return;
    }
}

void ingress_watch_start(struct ingress_watch *guard)
{
    guard->ward = fiber_self();
    guard->sentry = fiber_start(stand_guard, guard);
}

void ingress_watch_done(struct ingress_watch *guard)
{
    fiber_stop(TAKE(guard->sentry));
}

void ingress_publish_closed(const char *id, const char *sandbox_id, const char *org_id)
{
    bus_publish(
        (struct publication){INGRESS_CLOSED, id, {.org_id = org_id}, MESSAGE(ingress, sandbox_id)});
}
