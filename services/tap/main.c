/*
 * The event tap: logs, metrics and traces, all from what it hears. It publishes nothing, and
 * nothing waits for it: one that falls behind loses events.
 */
#include "bus/bus.h"
#include "lib/log.h"
#include "lib/service.h"
#include "services/tap/measure.h"
#include "services/tap/metrics.h"
#include "services/tap/operations.h"
#include "services/tap/otlp.h"

static int hear(struct bus_event *event, struct error *err)
{
    measure_event(event);
    if (event_types[event->kind].history != KEPT)
        return 0;

    json_auto_t *view = event_view(event);
    operations_note(event, view);
    if (json_dumpf(view, stdout, JSON_COMPACT | JSON_ENSURE_ASCII) < 0 || putchar('\n') == EOF ||
        fflush(stdout) != 0)
        return fail_errno(err, "write the log");
    return 0;
}

static void start(void *argument UNUSED)
{
    static struct bus_handler handlers[EVENT_KIND_COUNT + 1];
    struct error err;

    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
        handlers[kind] = (struct bus_handler){kind, hear};
    measure_start();
    if (metrics_serve(&err) < 0)
        die("%s", err.message);
    otlp_start();
    bus_open(ANY_SCOPE);
    bus_handle(handlers);
    operations_conclude_for_ever();
}

int main(int argc, char **argv)
{
    service_main(FOR_TAP,
                 "Turns events into JSON logs, Prometheus metrics and OpenTelemetry traces.", start,
                 argc, argv);
}
