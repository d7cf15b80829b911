/* The snapshot service: a node's btrfs store, object storage, and the files inside snapshots. */
#include "bus/bus.h"
#include "lib/log.h"
#include "lib/service/service.h"
#include "lib/text.h"
#include "services/snapshots/gc/collect.h"
#include "services/snapshots/gc/survey.h"
#include "services/snapshots/integrity/repair.h"
#include "services/snapshots/integrity/scrub.h"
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
    {SNAPSHOT_WANTED, stage_deliver},
    {SNAPSHOT_CAPTURED, seal_deliver},
    {TEMPLATE_WANTED, wishes_hear},
    {0},
};

static void start(void *argument UNUSED)
{
    struct error err;

    setting_required(SETTING_NODE_KEY);

    if (subvolumes_set_up(&err) < 0 || objects_open(&err) < 0)
        die("%s", err.message);
    bus_open(setting_text(SETTING_NODE_ID));
    if (door_open(&err) < 0)
        die("%s", err.message);
    bus_handle(handlers);
    fiber_spawn(survey_announce_for_ever, NULL);
    fiber_spawn(tidy_for_ever, NULL);
    fiber_spawn(collect_for_ever, NULL);
    fiber_spawn(scrub_for_ever, NULL);
    fiber_spawn(repair_for_ever, NULL);
    templates_announce_for_ever();
}

int main(int argc, char **argv)
{
    if (text_equal(argv[0], READER_NAME))
        reader_main();
    service_main(PROGRAM_SNAPSHOTS, "Keeps a node's snapshots, and clones disks from them.", start,
                 argc, argv);
}
