#include "services/snapshots/chunks/upload.h"

#include "bus/bus.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include "services/snapshots/chunks/index.h"
#include "services/snapshots/chunks/pack.h"
#include "services/snapshots/gc/markers.h"
#include "services/snapshots/store/cache.h"

#define MAX_AT_ONCE 4
/* Ancestors further back are not stored for a descendant's sake. */
#define MAX_ANCESTORS 64

struct job {
    const char *snapshot_id, *parent_id;
    int64_t stored_bytes;
};

struct errand {
    struct id snapshot_id;
    struct bus_event *cause;
};

static struct map uploading, errands;
static size_t busy_count;
static struct condition one_finished;

/* For the caller to free; NULL for a template or a base snapshot. */
static char *owner_of(const char *snapshot_id)
{
    AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, snapshot_id, FILE_OWNER);

    return file_read_line(path);
}

/* Returns whether it is stored. One whose index cannot be read is not. */
static int look_up(void *argument, struct error *err)
{
    struct job *job = argument;
    AUTO_RECORD const struct snapshot_index *index = NULL;
    int size = index_get(index_name(job->snapshot_id).text, &index, err);

    if (size < 0)
        return size == -ENOENT || size == -EBADMSG ? 0 : size;
    job->stored_bytes = index->chunk_bytes + size;
    return 1;
}

/*
 * A failure leaves the index alone: it may be that of another node, which has stored the same
 * template. One that this attempt wrote too late may name chunks that were collected, and the next
 * attempt checks for that.
 */
static int store(void *argument, struct error *err)
{
    struct job *job = argument;
    AUTO_FREE char *owner = owner_of(job->snapshot_id);
    AUTO_NOTICE struct notice notice = {0};
    struct id name = index_name(job->snapshot_id);

    TRY(notice_upload(&notice, name.text, index_name(job->parent_id).text, err));
    job->stored_bytes = pack(job->snapshot_id, job->parent_id, owner, err);
    return job->stored_bytes < 0 ? failed(err) : notice_confirm(&notice, err);
}

static int64_t upload_with(const char *snapshot_id, int ancestors, struct error *err)
{
    AUTO_RECORD const struct manifest *manifest = NULL;
    AUTO_HOLD struct hold own = {0};
    AUTO_HOLD struct hold parent = {0};
    bool is_here = cache_hold(&own, snapshot_id);
    AUTO_TURN struct turn turn = turn_take(&uploading, snapshot_id);
    struct job job = {snapshot_id};
    bool is_ancestor = ancestors < MAX_ANCESTORS;
    int is_stored;

    TRY(is_stored = worker_run(look_up, &job, err));
    if (is_stored && (is_ancestor || !is_here))
        return job.stored_bytes;
    if (!is_here)
        return fail(err, ENOENT, "this node does not have %s", snapshot_id);
    TRY(store_load_manifest(snapshot_id, &manifest, err));
    if (is_stored) {
        job.parent_id = snapshot_id;
    } else if (ancestors > 0 && text_is_name(manifest->parent_id) &&
               cache_hold(&parent, manifest->parent_id)) {
        if (upload_with(manifest->parent_id, ancestors - 1, err) < 0)
            return failed(err);
        job.parent_id = manifest->parent_id;
    }

    while (busy_count >= MAX_AT_ONCE)
        condition_wait(&one_finished, NO_DEADLINE);
    busy_count++;
    int result = worker_run(store, &job, err);
    busy_count--;
    condition_broadcast(&one_finished);
    return result < 0 ? result : job.stored_bytes;
}

int64_t upload(const char *snapshot_id, struct error *err)
{
    return upload_with(snapshot_id, MAX_ANCESTORS, err);
}

static void run_errand(void *argument)
{
    AUTO_FREE struct errand *errand = argument;
    AUTO_EVENT struct bus_event *cause = errand->cause;
    const char *id = errand->snapshot_id.text;
    AUTO_FREE char *owner = owner_of(id);
    struct trace_context trace = event_trace_context(cause);
    struct capture outcome = {id, .org_id = owner ?: trace.org_id};
    struct error err;
    int64_t stored_bytes = upload(id, &err);

    if (stored_bytes < 0)
        log_warning("store %s: %s", id, outcome.error = err.message);
    else
        outcome.stored_bytes = stored_bytes;
    trace.org_id = outcome.org_id;
    bus_publish((struct publication){SNAPSHOT_DURABLE, id, trace, MESSAGE_OF(capture, &outcome)});
    map_remove(&errands, id);
}

void upload_in_background(const char *snapshot_id, struct bus_event *cause)
{
    if (map_get(&errands, snapshot_id))
        return;

    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){id_copy(snapshot_id), cause ? event_ref(cause) : NULL};
    map_put(&errands, snapshot_id, errand);
    fiber_spawn(run_errand, errand);
}

static int look_for_index(void *name, struct error *err UNUSED)
{
    return index_exists(name);
}

bool upload_is_there(const char *name)
{
    struct error err;

    return worker_run(look_for_index, id_copy(name).text, &err) > 0;
}
