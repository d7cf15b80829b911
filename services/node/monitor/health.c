#include "services/node/monitor/health.h"

#include <unistd.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/clock.h"
#include "services/node/host/node.h"
#include "services/node/snapshot/salvage.h"

#define GATEWAY_REPORT_TIMEOUT SECONDS(10)

static bool keeper_answered;
static int64_t gateway_alive_until;

void node_health_set_keeper_answered(bool answered)
{
    keeper_answered = answered;
}

int node_health_handle_gateway_report(struct bus_event *event UNUSED, struct error *err UNUSED)
{
    gateway_alive_until = deadline_in(GATEWAY_REPORT_TIMEOUT);
    return 0;
}

/* btrfs turns read-only after an error that it cannot recover from. */
static bool store_is_writable(void)
{
    AUTO_FREE char *path = store_path(STORE_VMS, NULL, NULL);

    return access(path, W_OK) == 0;
}

const char *node_health_fault(void)
{
    if (!node.data_address)
        return "its node service is starting";
    if (!keeper_answered)
        return "its keeper does not answer";
    if (now_ms() >= gateway_alive_until)
        return "its gateway does not answer";
    if (!store_is_writable())
        return "its store cannot be written";
    if (salvage_is_recovering_host())
        return "it is saving the disks of VMs that ended with their keeper or host";
    return NULL;
}
