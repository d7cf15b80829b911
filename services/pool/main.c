/*
 * The pool service: how many warm VMs each node should hold. It keeps nothing that it cannot hear
 * again.
 */
#include "bus/bus.h"
#include "lib/service/service.h"
#include "services/pool/plan.h"

static const struct bus_handler handlers[] = {
    {POOL_CONFIGURED, plan_configure},
    {NODE_REPORTED, plan_hear_node},
    {VM_CLAIMED, plan_hear_claim},
    {LEASE_GRANTED, plan_hear_lease},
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
