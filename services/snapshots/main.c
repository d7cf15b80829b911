/*
 * The snapshot service, which runs on each node. Its folders are:
 *
 *   store/      the node's btrfs store: sealing captures, staging disks for VMs, and eviction
 *   chunks/     uploading and downloading snapshots as chunks and an index
 *   lazy/       starting a VM before its snapshot has been downloaded
 *   objects/    object storage, in a directory or in S3
 *   gc/         deleting unneeded objects
 *   integrity/  finding and repairing damaged objects
 *   templates/  the built-in templates
 *   server/     the port on which the API reads snapshots and stores build contexts
 *   reader/     the confined process that parses a snapshot's file system
 */
#include "bus/bus.h"
#include "lib/log.h"
#include "lib/service/service.h"
#include "lib/text.h"
#include "services/snapshots/gc/collect.h"
#include "services/snapshots/gc/survey.h"
#include "services/snapshots/integrity/repair.h"
#include "services/snapshots/integrity/scrub.h"
#include "services/snapshots/lazy/read_server.h"
#include "services/snapshots/objects/objects.h"
#include "services/snapshots/reader/reader.h"
#include "services/snapshots/server/server.h"
#include "services/snapshots/store/cleanup.h"
#include "services/snapshots/store/seal.h"
#include "services/snapshots/store/stage.h"
#include "services/snapshots/store/subvolume.h"
#include "services/snapshots/templates/announce.h"
#include "services/snapshots/templates/requests.h"

static const struct bus_handler handlers[] = {
    {SNAPSHOT_WANTED, stage_handle_wanted},
    {SNAPSHOT_CAPTURED, seal_handle_captured},
    {TEMPLATE_WANTED, template_handle_wanted},
    {0},
};

static void start(void *argument UNUSED)
{
    struct error err;

    setting_required(SETTING_NODE_KEY);

    if (subvolumes_set_up(&err) < 0 || objects_open(&err) < 0)
        die("%s", err.message);
    fiber_spawn(read_server_loop, NULL);
    bus_open(setting_text(SETTING_NODE_ID));
    if (server_start(&err) < 0)
        die("%s", err.message);
    bus_handle(handlers);
    fiber_spawn(survey_heartbeat_loop, NULL);
    fiber_spawn(cleanup_loop, NULL);
    fiber_spawn(collect_loop, NULL);
    fiber_spawn(scrub_loop, NULL);
    fiber_spawn(repair_loop, NULL);
    templates_announce_loop();
}

int main(int argc, char **argv)
{
    if (text_equal(argv[0], READER_NAME))
        reader_main();
    service_main(PROGRAM_SNAPSHOTS, "Keeps a node's snapshots, and clones disks from them.", start,
                 argc, argv);
}
