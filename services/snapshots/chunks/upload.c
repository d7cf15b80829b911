#include "services/snapshots/chunks/upload.h"

#include "bus/bus.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/keyed_lock.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include "services/snapshots/chunks/index.h"
#include "services/snapshots/chunks/pack.h"
#include "services/snapshots/gc/markers.h"
#include "services/snapshots/objects/objects.h"
#include "services/snapshots/store/cache.h"

#define MAX_CONCURRENT_UPLOADS 4
/* Ancestors further back than this are not uploaded along with a snapshot. */
#define MAX_ANCESTORS 64

struct job {
    const char *snapshot_id, *parent_id;
    bool is_stored;
    int64_t stored_bytes; /* what the snapshot added to object storage when it was uploaded */
};

struct background_upload {
    struct id snapshot_id;
    struct bus_event *cause;
};

static struct map upload_locks, background_uploads;
static size_t active_count;
static struct condition one_finished;

/*
 * Returns the organization's id, which the caller frees, or NULL for a template or base snapshot.
 */
static char *owner_of(const char *snapshot_id)
{
    AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, snapshot_id, FILE_OWNER);

    return file_read_line(path);
}

/* Sets `is_stored`, and if it is true `stored_bytes`. A corrupt index counts as not stored. */
static int check_if_stored(void *argument, struct error *err)
{
    struct job *job = argument;
    AUTO_RECORD const struct snapshot_index *index = NULL;
    int64_t index_size;
    int result = index_get(index_name(job->snapshot_id).text, &index, &index_size, err);

    if (result == -ENOENT || result == -EBADMSG)
        return 0;
    TRY(result);
    job->is_stored = true;
    job->stored_bytes = index->chunk_bytes + index_size;
    return 0;
}

/*
 * A failure does not delete the index, because another node may have written it for the same
 * template. If this upload took too long, its index may refer to chunks that have been collected.
 * The next attempt checks for that.
 */
static int pack_under_marker(void *argument, struct error *err)
{
    struct job *job = argument;
    AUTO_FREE char *owner = owner_of(job->snapshot_id);
    AUTO_MARKER struct marker marker = {0};
    struct id name = index_name(job->snapshot_id);

    TRY(marker_begin_upload(&marker, name.text, index_name(job->parent_id).text, err));
    TRY(pack(job->snapshot_id, job->parent_id, owner, &job->stored_bytes, err));
    return marker_check_upload(&marker, err);
}

static int pack_when_slot_is_free(struct job *job, struct error *err)
{
    while (active_count >= MAX_CONCURRENT_UPLOADS)
        condition_wait(&one_finished, NO_DEADLINE);
    active_count++;
    int result = worker_run(pack_under_marker, job, err);
    active_count--;
    condition_broadcast(&one_finished);
    return result;
}

/*
 * The caller sets `job->snapshot_id`. `depth` is 0 for the requested snapshot, 1 for its parent,
 * and so on.
 */
static int upload_with_ancestors(struct job *job, int depth, struct error *err)
{
    const char *snapshot_id = job->snapshot_id;
    AUTO_RECORD const struct manifest *manifest = NULL;
    AUTO_UNPIN struct cache_pin own_pin = {0};
    AUTO_UNPIN struct cache_pin parent_pin = {0};
    bool is_local = cache_pin(&own_pin, snapshot_id);
    AUTO_KEYED_UNLOCK struct keyed_lock lock = keyed_lock_acquire(&upload_locks, snapshot_id);

    TRY(worker_run(check_if_stored, job, err));
    if (job->is_stored && (depth > 0 || !is_local))
        return 0;
    if (!is_local)
        return fail(err, ENOENT, "this node does not have %s", snapshot_id);
    TRY(store_load_manifest(snapshot_id, &manifest, err));
    if (job->is_stored) {
        job->parent_id = snapshot_id; /* which makes pack check and repair it */
    } else if (depth < MAX_ANCESTORS && text_is_name(manifest->parent_id) &&
               cache_pin(&parent_pin, manifest->parent_id)) {
        TRY(upload_with_ancestors(&(struct job){manifest->parent_id}, depth + 1, err));
        job->parent_id = manifest->parent_id;
    }
    return pack_when_slot_is_free(job, err);
}

int upload(const char *snapshot_id, struct error *err)
{
    return upload_with_ancestors(&(struct job){snapshot_id}, 0, err);
}

static void run_background_upload(void *argument)
{
    AUTO_FREE struct background_upload *task = argument;
    AUTO_EVENT struct bus_event *cause = task->cause;
    const char *id = task->snapshot_id.text;
    AUTO_FREE char *owner = owner_of(id);
    struct trace_context trace = event_trace_context(cause);
    struct capture outcome = {id, .org_id = owner ?: trace.org_id};
    struct job job = {id};
    struct error err;

    if (upload_with_ancestors(&job, 0, &err) < 0) {
        outcome.error = err.message;
        log_warning("store %s: %s", id, err.message);
    } else {
        outcome.stored_bytes = job.stored_bytes;
    }
    trace.org_id = outcome.org_id;
    bus_publish((struct publication){SNAPSHOT_DURABLE, id, trace, MESSAGE_OF(capture, &outcome)});
    map_remove(&background_uploads, id);
}

void upload_in_background(const char *snapshot_id, struct bus_event *cause)
{
    if (map_get(&background_uploads, snapshot_id))
        return;

    struct background_upload *task = NEW(struct background_upload);
    *task = (struct background_upload){id_copy(snapshot_id), cause ? event_ref(cause) : NULL};
    map_put(&background_uploads, snapshot_id, task);
    fiber_spawn(run_background_upload, task);
}

static int require_index(void *name, struct error *err)
{
    int64_t modified_us;

    return object_stat(index_key(name).text, &modified_us, err);
}

bool upload_is_confirmed(const char *name)
{
    struct error err;

    return worker_run(require_index, id_copy(name).text, &err) == 0;
}
