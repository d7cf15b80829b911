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

/* A request that is heard again this long after must not make files for a VM that has gone. */
#define REMEMBERED MINUTES(1)

struct staged {
    bool tried;
    struct error failure;
};

static int clone_disk(void *argument, struct error *err)
{
    const struct staging *request = argument;
    AUTO_FREE char *source = store_path(STORE_SNAPSHOTS, request->snapshot_id, FILE_DISK);
    AUTO_FREE char *directory = store_path(STORE_VMS, request->vm_id, VM_SHARED);
    AUTO_FREE char *disk = xasprintf("%s/" FILE_DISK, directory);
    AUTO_FREE char *draft = xasprintf("%s.new", disk);
    AUTO_FREE char *origin = store_path(STORE_VMS, request->vm_id, VM_SOURCE_ID);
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
    TRY(file_replace_durably(
        origin, (struct bytes){request->snapshot_id, strlen(request->snapshot_id)}, 0600, err));
    TRY(tree_remove(draft, err));

    AUTO_CLOSE int clone = -1;
    TRY(file_clone(source, draft, 0660, &clone, err));
    /*
     * Flushed before it has its name, or a power cut could leave an empty file under that name.
     * On btrfs the guest's first flush then also makes the name and the directories durable.
     */
    if ((request->disk_mib && ftruncate(clone, MIB(request->disk_mib)) < 0) || fsync(clone) < 0 ||
        rename(draft, disk) < 0)
        return fail_errno(err, "%s", disk);
    return 0;
}

static int stage(struct staging *request, struct error *err)
{
    AUTO_HOLD struct hold hold = {0};

    TRY(cache_fetch(&hold, request->snapshot_id, err));
    return worker_run(clone_disk, request, err);
}

static int receive(struct actor *actor, struct bus_event *event, struct error *err UNUSED)
{
    struct staged *staged = actor->state;

    if (!event) {
        actor_exit_when_idle(actor);
        return 0;
    }

    struct staging outcome = *(const struct staging *)event->body;
    if (!staged->tried && stage(&outcome, &staged->failure) == 0)
        staged->failure.code = 0;
    staged->tried = true;
    outcome.error = staged->failure.code ? staged->failure.message : NULL;
    bus_publish((struct publication){SNAPSHOT_STAGED, actor->id.text, event_trace_context(event),
                                     MESSAGE_OF(staging, &outcome)});
    actor_set_timer(actor, deadline_in(REMEMBERED));
    return 0;
}

int stage_deliver(struct bus_event *event, struct error *err UNUSED)
{
    static struct actor_type vms = {sizeof(struct staged), receive};

    actor_post(actor_get(&vms, event->subject_id.text), event);
    return 0;
}
