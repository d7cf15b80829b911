#include "services/snapshots/store/stage.h"

#include <string.h>
#include <sys/stat.h>

#include "bus/actor.h"
#include "bus/bus.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/os/file.h"
#include "services/snapshots/store/cache.h"

/*
 * A repeated request gets the same result for this long, so that it cannot recreate the files of a
 * VM that has been removed.
 */
#define RESULT_RETENTION MINUTES(1)

struct stage_result {
    bool tried;
    struct error failure;
};

static int clone_disk(void *argument, struct error *err)
{
    const struct staging *request = argument;
    AUTO_FREE char *source = store_path(STORE_SNAPSHOTS, request->snapshot_id, FILE_DISK);
    AUTO_FREE char *directory = store_path(STORE_VMS, request->vm_id, VM_SHARED);
    AUTO_FREE char *disk = xasprintf("%s/" FILE_DISK, directory);
    AUTO_FREE char *temp_path = xasprintf("%s.new", disk);
    AUTO_FREE char *source_id_path = store_path(STORE_VMS, request->vm_id, VM_SOURCE_ID);
    struct stat status;

    if (file_exists(disk))
        return 0;
    if (stat(source, &status) < 0)
        return fail_errno(err, "%s", source);
    if (request->disk_mib && MIB(request->disk_mib) < status.st_size)
        return fail(err, EINVAL, "a disk of %ld MiB cannot hold %s", request->disk_mib,
                    request->snapshot_id);
    if (mkdir(directory, 0700) < 0 && errno != EEXIST)
        return fail_errno(err, "%s", directory);
    TRY(file_replace_durably(source_id_path,
                             (struct bytes){request->snapshot_id, strlen(request->snapshot_id)},
                             0600, err));
    TRY(tree_remove(temp_path, err));

    AUTO_CLOSE int clone = -1;
    TRY(file_clone(source, temp_path, 0660, &clone, err));
    /*
     * Flush the file before renaming it, or a power cut could leave an empty disk under the final
     * name. On btrfs, the guest's first flush then makes the name and its directories durable too.
     */
    if ((request->disk_mib && ftruncate(clone, MIB(request->disk_mib)) < 0) || fsync(clone) < 0 ||
        rename(temp_path, disk) < 0)
        return fail_errno(err, "%s", disk);
    return 0;
}

static int stage(struct staging *request, struct error *err)
{
    AUTO_UNPIN struct cache_pin pin = {0};

    TRY(cache_fetch(&pin, request->snapshot_id, err));
    return worker_run(clone_disk, request, err);
}

static int receive(struct actor *actor, struct bus_event *event, struct error *err UNUSED)
{
    struct stage_result *result = actor->state;

    /* The timer has expired. */
    if (!event) {
        actor_exit_when_idle(actor);
        return 0;
    }

    struct staging outcome = *(const struct staging *)event->body;
    if (!result->tried && stage(&outcome, &result->failure) == 0)
        result->failure.code = 0;
    result->tried = true;
    outcome.error = result->failure.code ? result->failure.message : NULL;
    bus_publish((struct publication){SNAPSHOT_STAGED, actor->id.text, event_trace_context(event),
                                     MESSAGE_OF(staging, &outcome)});
    actor_set_timer(actor, deadline_in(RESULT_RETENTION));
    return 0;
}

int stage_handle_wanted(struct bus_event *event, struct error *err UNUSED)
{
    static struct actor_type vms = {sizeof(struct stage_result), receive};

    actor_post(actor_get(&vms, event->subject_id.text), event);
    return 0;
}
