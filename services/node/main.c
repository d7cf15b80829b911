/*
 * The node service runs the sandboxes that are placed on this host. Each of these folders depends
 * only on those below it:
 *
 *     monitor/   background loops: the lease, the node's report, free space, guests' activity
 *     sandbox/   each sandbox's actor, its transitions, and their actions
 *     start/     booting and restoring VMs, and the warm pool
 *     snapshot/  capturing a VM, and salvaging the disk of one that has ended
 *     space/     how much space is free, and how much each VM needs
 *     drivers/   QEMU and Firecracker
 *     vm/        one VM: its files, its VMM process and its agent
 *     host/      this node's identity, CPU and lease
 */
#include "bus/bus.h"
#include "lib/log.h"
#include "lib/service/health.h"
#include "lib/service/service.h"
#include "services/node/data_server.h"
#include "services/node/host/boot_image.h"
#include "services/node/host/lease.h"
#include "services/node/host/node.h"
#include "services/node/monitor/activity_monitor.h"
#include "services/node/monitor/health.h"
#include "services/node/monitor/lease_renewal.h"
#include "services/node/monitor/node_report.h"
#include "services/node/monitor/space_monitor.h"
#include "services/node/runtime_selection.h"
#include "services/node/sandbox/actor.h"
#include "services/node/sandbox/adopt.h"
#include "services/node/start/warm_pool.h"

#define KEEPER_RETRY_MS 50

static const struct bus_handler handlers[] = {
    {SANDBOX_PLACED, sandbox_handle_event},
    {SANDBOX_CHANGED, sandbox_handle_event},
    {SANDBOX_REVOKED, sandbox_handle_event},
    {GATEWAY_STARTED, sandboxes_handle_gateway_started},
    {NETWORK_READY, sandbox_handle_network_ready},
    {GATEWAY_REPORTED, node_health_handle_gateway_report},
    {POOL_RESIZED, warm_pool_handle_resize},
    {SNAPSHOT_DURABLE, space_monitor_handle_durable},
    {0},
};

static int check_readiness(struct error *err)
{
    return node.data_address ? lease_check(err)
                             : fail(err, EAGAIN, "waiting for the bus, the keeper or a scheduler");
}

static void start(void *argument UNUSED)
{
    struct error err;

    setting_required(SETTING_NODE_KEY);
    health_require(check_readiness);
    node.instance_id = id_new("run_");
    bus_open(setting_text(SETTING_NODE_ID));
    while (keeper_request((struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_describe),
                                               TYPE(keeper_description), &node.keeper},
                          &err) < 0)
        fiber_sleep(KEEPER_RETRY_MS);

    if (lease_renewal_start(node.keeper->leaving, &err) < 0 ||
        adopt_vms(node.keeper->vm_ids, &err) < 0 || runtime_choose(&err) < 0 ||
        data_server_start(&err) < 0)
        die("%s", err.message);
    log_info(NODE_READY_MESSAGE);
    bus_handle(handlers);
    fiber_spawn(boot_image_watch_loop, NULL);
    fiber_spawn(warm_pool_loop, NULL);
    fiber_spawn(space_monitor_loop, NULL);
    fiber_spawn(activity_monitor_loop, NULL);
    node_report_loop();
}

int main(int argc, char **argv)
{
    service_main(PROGRAM_NODE, "Runs the sandboxes that are placed on this host.", start, argc,
                 argv);
}
