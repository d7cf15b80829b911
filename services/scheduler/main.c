/*
 * The scheduler: turns operations into desired states, places sandboxes, and records what nodes
 * report.
 */
#include "bus/bus.h"
#include "db/migrate.h"
#include "lib/service/service.h"
#include "services/scheduler/builds.h"
#include "services/scheduler/egress.h"
#include "services/scheduler/lifecycle/node_reports.h"
#include "services/scheduler/lifecycle/saved_disks.h"
#include "services/scheduler/lifecycle/transitions.h"
#include "services/scheduler/nodes/heartbeats.h"
#include "services/scheduler/nodes/leases.h"
#include "services/scheduler/nodes/node_failure.h"
#include "services/scheduler/periodic.h"
#include "services/scheduler/placement/shortlist.h"
#include "services/scheduler/snapshots/stores.h"
#include "services/scheduler/templates.h"

static const struct bus_handler handlers[] = {
    /* clang-format off */
    {SANDBOX_REQUESTED,  advance_requested},
    {OPERATION_FINISHED, advance_parent},
    {SANDBOX_RUNNING,    record_report},
    {SANDBOX_PAUSED,     record_report},
    {SANDBOX_SUSPENDED,  record_report},
    {SANDBOX_STOPPED,    record_report},
    {SANDBOX_DELETED,    record_report},
    {SANDBOX_FAILED,     record_report},
    {SANDBOX_SUPERSEDED, salvage_hear},

    {NODE_REPORTED,      nodes_hear_report},
    {NODE_REPORTED,      shortlist_hear},
    {LEASE_WANTED,       leases_hear_request},
    {STORE_SURVEYED,     stores_hear_survey},
    {STORE_SURVEYED,     shortlist_hear},
    {SNAPSHOT_DURABLE,   stores_hear_durable},

    {EGRESS_DECIDED,     egress_record},
    {NAME_LEARNED,       egress_record},
    {NAME_WANTED,        egress_recall_name},

    {TEMPLATE_IMPORTED,  catalog_hear_template},
    {BUILDER_REPORTED,   builds_hear_builder},
    {BUILD_FINISHED,     builds_hear_outcome},
    {0},
    /* clang-format on */
};

static void start(void *argument UNUSED)
{
    database_open();
    bus_open(ANY_SCOPE);
    bus_handle(handlers);
    upkeep_start();
}

int main(int argc, char **argv)
{
    service_main(PROGRAM_SCHEDULER, "Places sandboxes on nodes, and records their state.", start,
                 argc, argv);
}
