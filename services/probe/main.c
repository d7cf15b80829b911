/*
 * A health check for NATS. It queries the event history, because core NATS may still answer when
 * JetStream is stuck or disabled.
 */
#include "bus/bus.h"
#include "bus/history.h"
#include "lib/service/service.h"

static void start(void *argument UNUSED)
{
    struct error err;

    bus_open(ANY_SCOPE);
    _exit(history_probe(&err) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    service_main(PROGRAM_PROBE, "Exits with 0 if NATS and its JetStream answer.", start, argc,
                 argv);
}
