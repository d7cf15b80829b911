#include "services/api/ports/ingress_revocation.h"

#include "bus/bus.h"

/* The database is also polled, in case the event is lost. */
#define POLL_INTERVAL SECONDS(30)

static void watch_until_closed(void *argument)
{
    struct ingress_watch *watch = argument;
    AUTO_UNWATCH struct bus_watch *events = bus_watch(INGRESS_CLOSED, watch->id);
    struct error err;

    while (bus_watch_next(events, deadline_in(POLL_INTERVAL), NULL) != -ECANCELED) {
        bool is_open;

        if (watch->check(watch->id, &is_open, &err) < 0 || is_open)
            continue;
        if (watch->reason)
            *watch->reason = "revoked";
        fiber_cancel(watch->handler);
        return;
    }
}

void ingress_watch_start(struct ingress_watch *watch)
{
    watch->handler = fiber_self();
    watch->watcher = fiber_start(watch_until_closed, watch);
}

void ingress_watch_done(struct ingress_watch *watch)
{
    fiber_stop(TAKE(watch->watcher));
}

void ingress_publish_closed(const char *id, const char *sandbox_id, const char *org_id)
{
    bus_publish(
        (struct publication){INGRESS_CLOSED, id, {.org_id = org_id}, MESSAGE(ingress, sandbox_id)});
}
