#include "services/snapshots/store/stage.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "bus/actor.h"
#include "bus/bus.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/os/file.h"
#include "services/snapshots/lazy/lazy_start.h"
#include "services/snapshots/lazy/prefetch.h"

/*
 * A repeated request gets the same result for this long, so that it cannot recreate the files of a
 * VM that has been removed.
 */
#define RESULT_RETENTION MINUTES(1)
/* The VMM gets the group's permissions. */
#define DISK_MODE 0660

struct stage_result {
    bool tried;
    struct error failure;
};

struct disk_job {
    const struct staging *request;
    const struct stored_file *incomplete; /* the snapshot's disk, if the VM starts without it */
};

/* Creates `path` as a clone of the snapshot's disk, or else empty, and gives its size. */
static int create_disk_file(const struct disk_job *job, const char *path, int *fd, int64_t *size,
                            struct error *err)
{
    AUTO_FREE char *source = store_path(STORE_SNAPSHOTS, job->request->snapshot_id, FILE_DISK);

    TRY(tree_remove(path, err));
    if (!job->incomplete)
        TRY(file_clone(source, path, DISK_MODE, fd, err));
    else if ((*fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0)) < 0 ||
             fchmod(*fd, DISK_MODE) < 0)
        return fail_errno(err, "%s", path);
    *size = job->incomplete ? job->incomplete->size : lseek(*fd, 0, SEEK_END);
    return 0;
}

static int make_disk(void *argument, struct error *err)
{
    const struct disk_job *job = argument;
    const struct staging *request = job->request;
    AUTO_FREE char *directory = store_path(STORE_VMS, request->vm_id, VM_SHARED);
    AUTO_FREE char *disk = xasprintf("%s/" FILE_DISK, directory);
    AUTO_FREE char *temp_path = xasprintf("%s.new", disk);
    AUTO_FREE char *source_id_path = store_path(STORE_VMS, request->vm_id, VM_SOURCE_ID);
    AUTO_CLOSE int fd = -1;
    int64_t size = 0;

    if (mkdir(directory, 0700) < 0 && errno != EEXIST)
        return fail_errno(err, "%s", directory);
    TRY(file_replace_durably(source_id_path,
                             (struct bytes){request->snapshot_id, strlen(request->snapshot_id)},
                             0600, err));
    TRY(create_disk_file(job, temp_path, &fd, &size, err));
    if (request->disk_mib && MIB(request->disk_mib) < size)
        return fail(err, EINVAL, "a disk of %ld MiB cannot hold %s", request->disk_mib,
                    request->snapshot_id);
    /*
     * Flush the file before renaming it, or a power cut could leave an empty disk under the final
     * name. On btrfs, the guest's first flush then makes the name and its directories durable too.
     */
    if (ftruncate(fd, MAX(size, MIB(request->disk_mib))) < 0 || fsync(fd) < 0 ||
        rename(temp_path, disk) < 0)
        return fail_errno(err, "%s", disk);
    return 0;
}

static bool vm_has_file(const struct staging *request, const char *name)
{
    AUTO_FREE char *path = store_path(STORE_VMS, request->vm_id, name);

    return file_exists(path);
}

/* Any of the steps may have been done already, by a run of this service that was killed. */
static int stage(struct staging *request, struct error *err)
{
    bool has_disk = vm_has_file(request, VM_SHARED "/" FILE_DISK), is_lazy = false;
    AUTO_UNPIN struct cache_pin pin = {0};
    AUTO_DOWNLOAD struct download *download = NULL;
    struct disk_job job = {request};

    if (has_disk && request->lazy)
        return 0;
    if (download_open(&pin, request->snapshot_id, &download, err) < 0 ||
        (download && request->lazy && lazy_start_prepare(request, download, &is_lazy, err) < 0))
        return fail_context(err, "fetch %s", request->snapshot_id);
    if (is_lazy) {
        job.incomplete = index_file(download_index(download), FILE_DISK);
        return worker_run(make_disk, &job, err);
    }

    /* The VM has started, and the node repeats this request until it succeeds. */
    if (has_disk && download) {
        prefetch_end_recording(request->snapshot_id);
        download_keep(download);
    }
    if (download && download_finish(download, err) == 0)
        release_download(&download);
    if (download && !(has_disk && request->disk_suffices))
        return fail_context(err, "fetch %s", request->snapshot_id);
    if (!has_disk)
        TRY(worker_run(make_disk, &job, err));
    if (vm_has_file(request, VM_INCOMPLETE) && lazy_start_complete_disk(request, download, err) < 0)
        return fail_context(err, "fetch %s", request->snapshot_id);
    return 0;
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
