#include "services/node/start/stage.h"

#include "common/storage/store.h"
#include "lib/os/file.h"

#define STAGING_TIMEOUT MINUTES(5)

int stage_snapshot(const char *vm_id, const char *snapshot_id, int64_t disk_mib,
                   struct trace_context trace, struct error *err)
{
    struct publication wanted = {SNAPSHOT_WANTED, vm_id, trace,
                                 MESSAGE(staging, vm_id, snapshot_id, disk_mib)};
    AUTO_FREE char *directory = store_path(STORE_VMS, vm_id, NULL);
    AUTO_EVENT struct bus_event *staged = NULL;

    /*
     * The node creates the directory, not the snapshot service. If the node stops waiting and
     * removes it, a late staging then fails instead of leaking files.
     */
    if (directory_make(directory, 0700, err) < 0)
        return err->code == ENOSPC ? fail_context(err, "the node's store is full") : failed(err);

    TRY(bus_publish_until(wanted, SNAPSHOT_STAGED, deadline_in(STAGING_TIMEOUT), &staged, err));

    const struct staging *outcome = staged->body;
    return outcome->error ? fail(err, EIO, "%s", outcome->error) : 0;
}
