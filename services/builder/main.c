/*
 * The builder service. It builds templates by running their steps in sandboxes, which it gets from
 * the API. It has no state of its own, and never runs any part of a recipe on the host.
 */
#include "bus/bus.h"
#include "lib/log.h"
#include "lib/service/service.h"
#include "services/builder/attempts.h"
#include "services/builder/tools.h"

static const struct bus_handler handlers[] = {
    {BUILD_REQUESTED, attempts_handle_requested},
    {BUILD_ASSIGNED, attempts_handle_assigned},
    {0},
};

static void start(void *argument UNUSED)
{
    struct error err;

    setting_required(SETTING_URL);
    setting_required(SETTING_BUILD_KEY);
    if (tools_load(&err) < 0)
        die("%s", err.message);
    bus_open(ANY_SCOPE);
    bus_handle(handlers);
    attempts_report_run();
}

int main(int argc, char **argv)
{
    service_main(PROGRAM_BUILDER, "Builds templates, in sandboxes.", start, argc, argv);
}
