#include "services/api/ports/ingress_revocation.h"

#include "bus/bus.h"

/* In case the event is lost. */
#define LOOK_MS SECONDS(30)

static void stand_guard(void *argument)
{
    struct guard *guard = argument;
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

void guard_start(struct guard *guard)
{
    guard->ward = fiber_self();
    guard->sentry = fiber_start(stand_guard, guard);
}

void guard_done(struct guard *guard)
{
    fiber_stop(TAKE(guard->sentry));
}

void guard_alert(const char *id, const char *sandbox_id, const char *org_id)
{
    bus_publish(
        (struct publication){INGRESS_CLOSED, id, {.org_id = org_id}, MESSAGE(ingress, sandbox_id)});
}
