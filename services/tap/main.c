/*
 * The event tap, which turns the events on the bus into logs, metrics and traces. It publishes
 * nothing and no service waits for it, so if it falls behind it loses events.
 */
#include "bus/bus.h"
#include "lib/log.h"
#include "lib/service/service.h"
#include "services/tap/event_metrics.h"
#include "services/tap/metrics.h"
#include "services/tap/operations.h"
#include "services/tap/otlp.h"

/* The log lines of the events received in this iteration of the event loop. */
static struct buffer lines;

static void write_lines(void *argument UNUSED)
{
    if (fwrite(lines.data, 1, lines.length, stdout) < lines.length)
        log_warning("write the log: %m");
    buffer_consume(&lines, lines.length);
}

static int append(const char *text, size_t length, void *buffer)
{
    buffer_append(buffer, text, length);
    return 0;
}

static int handle_event(struct bus_event *event, struct error *err UNUSED)
{
    event_metrics_record(event);
    if (event_types[event->kind].history != EVENT_PERSISTENT)
        return 0;

    json_auto_t *view = event_view(event);
    operations_add_event(event, view);
    if (lines.length == 0)
        fiber_spawn(write_lines, NULL);
    json_dump_callback(view, append, &lines, JSON_COMPACT | JSON_ENSURE_ASCII);
    return append("\n", 1, &lines);
}

static void start(void *argument UNUSED)
{
    static struct bus_handler handlers[EVENT_KIND_COUNT + 1];
    struct error err;

    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
        handlers[kind] = (struct bus_handler){kind, handle_event};
    event_metrics_start();
    if (metrics_serve(&err) < 0)
        die("%s", err.message);
    otlp_start();
    /*
     * Other processes may write to the same file, so a line must never be split between two writes.
     */
    setvbuf(stdout, NULL, _IONBF, 0);
    bus_receive_in_batches();
    bus_open(ANY_SCOPE);
    bus_handle(handlers);
    operations_run();
}

int main(int argc, char **argv)
{
    service_main(PROGRAM_TAP,
                 "Turns events into JSON logs, Prometheus metrics and OpenTelemetry traces.", start,
                 argc, argv);
}
