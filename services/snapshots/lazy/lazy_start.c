#include "services/snapshots/lazy/lazy_start.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/storage/space.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/os/file.h"
#include "services/snapshots/integrity/damage.h"
#include "services/snapshots/lazy/prefetch.h"
#include "services/snapshots/lazy/read_server.h"

/* A smaller download ends about as soon as a lazy start would, and spares the VM a file server. */
#define MIN_LAZY_SIZE MIB(64)
/* The guest's writes wait while this much of its disk is filled. */
#define FILL_STEP MIB(256)

struct decision {
    struct list missing; /* of `struct stored_chunk` */
    bool is_lazy;
};

struct filling {
    const char *vm_id;
    int source;
};

struct preparation {
    const char *vm_id;
    const struct download *download;
};

/*
 * A download that is bound to fail, for lack of room or because of damage that is already known,
 * should fail the start rather than strand a running guest.
 */
static int decide(void *argument, struct error *err)
{
    struct decision *decision = argument;
    AUTO(map_done) struct map damaged = {0};
    int64_t bytes = 0;

    for (size_t i = 0; i < decision->missing.count; i++)
        bytes += ((const struct stored_chunk *)decision->missing.items[i])->pages * PAGE_BYTES;
    if (bytes < MIN_LAZY_SIZE)
        return 0;
    if (space_check_room(bytes, err) < 0)
        return store_explain_failure(err);
    TRY(damage_list(&damaged, err));
    for (size_t i = 0; i < decision->missing.count; i++)
        if (map_get(&damaged, chunk_key(decision->missing.items[i]).text))
            return 0;
    decision->is_lazy = true;
    return 0;
}

static int clone_file(const struct download *download, const char *name, const char *directory,
                      struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    AUTO_CLOSE int from = -1;

    if (!index_file(download_index(download), name))
        return 0;
    TRY(download_open_file(download, name, &from, err));

    AUTO_CLOSE int to = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return to < 0 || ioctl(to, FICLONE, from) < 0 ? fail_errno(err, "%s", path) : 0;
}

/* The directory must be durable before the disk is, or its holes would be taken for zeros. */
static int mark_incomplete(void *argument, struct error *err)
{
    const struct preparation *job = argument;
    AUTO_FREE char *directory = store_path(STORE_VMS, job->vm_id, VM_INCOMPLETE);

    if (mkdir(directory, 0700) < 0 && errno != EEXIST)
        return fail_errno(err, "%s", directory);
    TRY(file_flush(directory, err));
    TRY(clone_file(job->download, FILE_MANIFEST, directory, err));
    return clone_file(job->download, FILE_MODULES, directory, err);
}

int lazy_start_prepare(const struct staging *request, struct download *download, bool *is_lazy,
                       struct error *err)
{
    /* A VMM has only a short time to load its state, so that is fetched beforehand too. */
    const struct file_range *needed_at_once[] = {
        &(struct file_range){FILE_MANIFEST, 0, INT64_MAX},
        &(struct file_range){FILE_MODULES, 0, INT64_MAX},
        &(struct file_range){FILE_STATE, 0, INT64_MAX},
        NULL,
    };
    struct decision decision = {0};

    if (!read_server_is_listening())
        return 0;
    download_list_missing(download, &decision.missing);

    int result = worker_run(decide, &decision, err);
    list_done(&decision.missing);
    if (result < 0 || !decision.is_lazy)
        return result;
    *is_lazy = true;
    prefetch_start(request->snapshot_id, download);
    TRY(download_ranges(download, needed_at_once, err));
    download_keep(download);
    return worker_run(mark_incomplete, &(struct preparation){request->vm_id, download}, err);
}

/* Fills the holes from `start` to `end`. The caller holds the disk's lock. */
static int fill_holes(int source, int disk, off_t start, off_t end, struct error *err)
{
    for (off_t hole, data = start; (hole = lseek(disk, data, SEEK_HOLE)) < end;) {
        if (hole < 0 || ((data = lseek(disk, hole, SEEK_DATA)) < 0 && errno != ENXIO))
            return fail_errno(err, "find the disk's holes");
        data = data < 0 ? end : MIN(data, end);
        TRY(file_copy_range(source, disk, hole, data, err));
        if (data == end)
            break;
    }
    return 0;
}

static int fill_disk(void *argument, struct error *err)
{
    const struct filling *job = argument;
    AUTO_FREE char *marker = store_path(STORE_VMS, job->vm_id, VM_INCOMPLETE);
    AUTO_FREE char *directory = store_path(STORE_VMS, job->vm_id, NULL);
    AUTO_FREE char *path = store_path(STORE_VMS, job->vm_id, VM_SHARED "/" FILE_DISK);
    AUTO_CLOSE int disk = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (disk < 0 || fstat(job->source, &status) < 0)
        return fail_errno(err, "complete %s", path);
    for (off_t start = 0; start < status.st_size; start += FILL_STEP) {
        if (flock(disk, LOCK_EX) < 0)
            return fail_errno(err, "lock %s", path);
        /* Once the disk is complete, a hole is one that the guest has made. */
        if (!file_exists(marker))
            return errno == ENOENT ? 0 : fail_errno(err, "%s", marker);
        TRY(fill_holes(job->source, disk, start, MIN(start + FILL_STEP, status.st_size), err));
        flock(disk, LOCK_UN);
    }
    if (fsync(disk) < 0 || flock(disk, LOCK_EX) < 0)
        return fail_errno(err, "%s", path);
    TRY(tree_remove(marker, err));
    return file_flush(directory, err);
}

int lazy_start_complete_disk(const struct staging *request, struct download *download,
                             struct error *err)
{
    const struct file_range *whole_disk[] = {&(struct file_range){FILE_DISK, 0, INT64_MAX}, NULL};
    AUTO_CLOSE int source = -1;

    if (download) {
        TRY(download_ranges(download, whole_disk, err));
        TRY(download_open_file(download, FILE_DISK, &source, err));
    } else {
        TRY(store_open_file(request->snapshot_id, FILE_DISK, &source, err));
    }
    return worker_run(fill_disk, &(struct filling){request->vm_id, source}, err);
}
