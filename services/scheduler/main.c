/*
 * The scheduler runs each sandbox's operations: it sends the sandbox's desired state (its spec) to
 * a node, and records what the node reports. Several schedulers can run at once.
 *
 * A suspend, for example, arrives as sandbox.requested in lifecycle/operations.c, and is decided
 * in lifecycle/transitions.c. lifecycle/transaction.c saves the result and sends sandbox.changed
 * to the node. The node's sandbox.suspended arrives in lifecycle/node_reports.c, which ends it.
 */
#include "bus/bus.h"
#include "db/migrate.h"
#include "lib/service/service.h"
#include "services/scheduler/builds.h"
#include "services/scheduler/egress.h"
#include "services/scheduler/lifecycle/node_reports.h"
#include "services/scheduler/lifecycle/operations.h"
#include "services/scheduler/lifecycle/salvaged_disks.h"
#include "services/scheduler/nodes/heartbeats.h"
#include "services/scheduler/nodes/leases.h"
#include "services/scheduler/periodic.h"
#include "services/scheduler/placement/shortlist.h"
#include "services/scheduler/snapshots/stores.h"
#include "services/scheduler/templates.h"

static const struct bus_handler handlers[] = {
    /* clang-format off */
    {SANDBOX_REQUESTED,  operations_handle_request},
    {OPERATION_FINISHED, operations_handle_finished},
    {SANDBOX_RUNNING,    node_reports_handle_event},
    {SANDBOX_PAUSED,     node_reports_handle_event},
    {SANDBOX_SUSPENDED,  node_reports_handle_event},
    {SANDBOX_STOPPED,    node_reports_handle_event},
    {SANDBOX_DELETED,    node_reports_handle_event},
    {SANDBOX_FAILED,     node_reports_handle_event},
    {SANDBOX_SUPERSEDED, salvaged_disks_handle_event},

    {NODE_REPORTED,      heartbeats_handle_report},
    {NODE_REPORTED,      shortlist_handle_report},
    {LEASE_WANTED,       leases_handle_request},
    {STORE_SURVEYED,     stores_handle_survey},
    {STORE_SURVEYED,     shortlist_handle_report},
    {SNAPSHOT_DURABLE,   stores_handle_durable},

    {EGRESS_DECIDED,     egress_handle_record},
    {NAME_LEARNED,       egress_handle_record},
    {NAME_WANTED,        egress_handle_name_query},

    {TEMPLATE_IMPORTED,  templates_handle_imported},
    {START_POLICY_WANTED, templates_handle_policy_query},
    {BUILDER_REPORTED,   builds_handle_builder_report},
    {BUILD_FINISHED,     builds_handle_outcome},
    {0},
    /* clang-format on */
};

static void start(void *argument UNUSED)
{
    database_open();
    bus_open(ANY_SCOPE);
    bus_handle(handlers);
    periodic_start();
}

int main(int argc, char **argv)
{
    service_main(PROGRAM_SCHEDULER, "Places sandboxes on nodes, and records their state.", start,
                 argc, argv);
}
