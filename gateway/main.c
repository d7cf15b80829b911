/* The gateway: the only way out of a sandbox. */
#include "bus/bus.h"
#include "gateway/enforce.h"
#include "lib/service.h"

static const struct bus_handler handlers[] = {
    {VM_CLAIMED, enforce_policy},
    {0},
};

static void start(void *argument UNUSED)
{
    const char *node_id = setting_text(SETTING_NODE_ID);

    bus_open(node_id);
    bus_handle(handlers);
    bus_publish((struct publication){GATEWAY_STARTED, node_id, .body = MESSAGE(announcement)});
}

int main(int argc, char **argv)
{
    service_main(FOR_GATEWAY, "Enforces the network policy of each sandbox on a node.", start, argc,
                 argv);
}
