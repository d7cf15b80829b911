/*
 * The pool service decides how many warm VMs each node should keep. It stores nothing, because the
 * events that it needs are repeated.
 */
#include "bus/bus.h"
#include "lib/service/service.h"
#include "services/pool/plan.h"

static const struct bus_handler handlers[] = {
    {POOL_CONFIGURED, plan_handle_configuration},
    {NODE_REPORTED, plan_handle_node_report},
    {VM_CLAIMED, plan_handle_claim},
    {LEASE_GRANTED, plan_handle_lease},
    {0},
};

static void start(void *argument UNUSED)
{
    bus_open(ANY_SCOPE);
    bus_handle(handlers);
}

int main(int argc, char **argv)
{
    service_main(PROGRAM_POOL, "Decides how many warm VMs each node should hold.", start, argc,
                 argv);
}
