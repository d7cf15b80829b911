/* The snapshot service: a node's btrfs store. */
#include "bus/bus.h"
#include "lib/log.h"
#include "lib/service.h"
#include "services/snapshots/notices.h"
#include "services/snapshots/objects.h"
#include "services/snapshots/seal.h"
#include "services/snapshots/stage.h"
#include "services/snapshots/subvolume.h"
#include "services/snapshots/templates.h"

static const struct bus_handler handlers[] = {
    {SNAPSHOT_WANTED, stage_deliver},
    {SNAPSHOT_CAPTURED, seal_deliver},
    {0},
};

static void start(void *argument UNUSED)
{
    struct error err;

    if (subvolumes_set_up(&err) < 0 || objects_open(&err) < 0 || notices_set_up(&err) < 0)
        die("%s", err.message);
    bus_open(setting_text(SETTING_NODE_ID));
    bus_handle(handlers);
    templates_import_for_ever();
}

int main(int argc, char **argv)
{
    service_main(FOR_SNAPSHOTS, "Keeps a node's snapshots, and clones disks from them.", start,
                 argc, argv);
}
