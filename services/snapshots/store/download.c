#include "services/snapshots/store/download.h"

#include <fcntl.h>
#include <sys/param.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/async/keyed_lock.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/text.h"
#include "services/snapshots/chunks/unpack.h"
#include "services/snapshots/templates/images.h"

#define MAX_PARALLEL_CHUNKS 8
#define KEEP_DURATION SECONDS(20)

enum chunk_state { CHUNK_PRESENT, CHUNK_MISSING, CHUNK_LOADING };

struct download {
    struct id snapshot_id, relative_id;
    char *path; /* of the unsealed subvolume */
    int directory;
    struct unpacking unpacking;
    enum chunk_state *states; /* by the chunk's number */
    struct condition changed;
    size_t references;
    int64_t keep_until; /* 0 unless a fiber holds a reference until then */
    bool is_sealed;
    struct error seal_failure; /* its code is 0 unless sealing has failed */
};

/* Chunks that several fibers fetch together, in order. */
struct batch {
    struct download *download;
    const struct list *chunks; /* as from unpacking_find_chunks */
    size_t next;
    struct error failure; /* its code is 0 while there is none */
};

struct chunk_job {
    const struct download *download;
    int64_t number;
};

/* The downloads that can be joined, by snapshot id. They hold no reference. */
static struct map downloads;
/* A snapshot's lock is taken while its download begins or is sealed. */
static struct map locks;

struct download *download_ref(struct download *download)
{
    download->references++;
    return download;
}

static void stop_sharing(struct download *download)
{
    if (map_get(&downloads, download->snapshot_id.text) == download)
        map_remove(&downloads, download->snapshot_id.text);
    download->keep_until = MIN(download->keep_until, now_ms());
    condition_broadcast(&download->changed);
}

static int discard_files(void *argument, struct error *err)
{
    struct download *download = argument;

    unpacking_done(&download->unpacking);
    release_fd(&download->directory);
    return download->path ? subvolume_discard(download->path, err) : 0;
}

void release_download(struct download **reference)
{
    struct download *download = TAKE(*reference);
    struct error err;

    if (!download || --download->references > 0)
        return;
    stop_sharing(download);
    if (worker_run(discard_files, download, &err) < 0)
        log_warning("%s", err.message);
    free(download->path);
    free(download->states);
    free(download);
}

static void hold_reference(void *argument)
{
    AUTO_DOWNLOAD struct download *download = argument;

    while (now_ms() < download->keep_until)
        condition_wait(&download->changed, download->keep_until);
    download->keep_until = 0;
}

void download_keep(struct download *download)
{
    if (map_get(&downloads, download->snapshot_id.text) != download)
        return;
    if (!download->keep_until)
        fiber_spawn(hold_reference, download_ref(download));
    download->keep_until = deadline_in(KEEP_DURATION);
}

const struct snapshot_index *download_index(const struct download *download)
{
    return download->unpacking.index;
}

static int64_t number_of(const struct download *download, const void *chunk)
{
    return (const struct stored_chunk *const *)chunk - download_index(download)->chunks;
}

static void find_all_chunks(const struct download *download, struct list *chunks)
{
    for (const struct stored_file *const *file = download_index(download)->files; *file; file++)
        unpacking_find_chunks(&download->unpacking, (*file)->name, 0, (*file)->size, chunks);
}

static int get_index(void *argument, struct error *err)
{
    struct download *download = argument;
    int result = index_get(download->snapshot_id.text, &download->unpacking.index, NULL, err);

    return result == -ENOENT ? fail(err, EIO, "it is neither on this node nor in object storage")
                             : result;
}

static int create_files(void *argument, struct error *err)
{
    struct download *download = argument;
    const char *relative_id = *download->relative_id.text ? download->relative_id.text : NULL;
    AUTO_LIST struct list chunks = {0};

    TRY(subvolume_begin(download->snapshot_id.text, &download->path, err));
    download->directory = open(download->path, O_PATH | O_CLOEXEC);
    if (download->directory < 0)
        return fail_errno(err, "%s", download->path);
    TRY(unpacking_begin(&download->unpacking, relative_id, download->path, err));
    download->states =
        xcalloc(array_length(download_index(download)->chunks) + 1, sizeof(*download->states));
    find_all_chunks(download, &chunks);
    for (size_t i = 0; i < chunks.count; i++)
        download->states[number_of(download, chunks.items[i])] = CHUNK_MISSING;
    return 0;
}

static int begin(const char *snapshot_id, struct download **begun, struct error *err)
{
    AUTO_DOWNLOAD struct download *download = download_ref(NEW(struct download));
    AUTO_UNPIN struct cache_pin relative = {0};

    download->snapshot_id = id_copy(snapshot_id);
    download->directory = -1;
    TRY(worker_run(get_index, download, err));
    /* Start from the nearest relative that is on this node, if there is one. */
    for (const char *const *name = download_index(download)->kin;
         *name && !*download->relative_id.text; name++)
        if (cache_pin(&relative, index_snapshot_id(*name).text) &&
            text_equal(index_name(relative.snapshot_id.text).text, *name))
            download->relative_id = relative.snapshot_id;
    if (worker_run(create_files, download, err) < 0)
        return store_explain_failure(err);
    map_put(&downloads, snapshot_id, download);
    *begun = TAKE(download);
    return 0;
}

static int import_template(const char *snapshot_id, struct error *err)
{
    AUTO(template_image_close) struct template_image image = {.fd = -1};

    TRY(template_image_open(snapshot_id, &image, err));
    return cache_add(snapshot_id, template_image_copy, &image, err);
}

static int join(const char *snapshot_id, struct download **download)
{
    *download = download_ref(map_get(&downloads, snapshot_id));
    return 0;
}

int download_open(struct cache_pin *pin, const char *snapshot_id, struct download **download,
                  struct error *err)
{
    if (cache_pin(pin, snapshot_id))
        return 0;
    /* Readers must not wait for the lock while the snapshot is being sealed. */
    if (map_get(&downloads, snapshot_id))
        return join(snapshot_id, download);

    AUTO_KEYED_UNLOCK struct keyed_lock lock = keyed_lock_acquire(&locks, snapshot_id);
    if (map_get(&downloads, snapshot_id))
        return join(snapshot_id, download);
    if (store_has_snapshot(snapshot_id))
        return 0;
    return template_image_exists(snapshot_id) ? import_template(snapshot_id, err)
                                              : begin(snapshot_id, download, err);
}

static int load_chunk(void *argument, struct error *err)
{
    const struct chunk_job *job = argument;

    return unpack_chunk(&job->download->unpacking, job->download->snapshot_id.text, job->number,
                        err);
}

static int fetch_chunk(struct download *download, int64_t number, struct error *err)
{
    enum chunk_state *state = &download->states[number];

    while (*state == CHUNK_LOADING)
        condition_wait(&download->changed, NO_DEADLINE);
    if (*state == CHUNK_PRESENT)
        return 0;
    *state = CHUNK_LOADING;

    int result = worker_run(load_chunk, &(struct chunk_job){download, number}, err);
    *state = result < 0 ? CHUNK_MISSING : CHUNK_PRESENT;
    condition_broadcast(&download->changed);
    /* The next attempt then begins again, from the new index. */
    if (result == -ESTALE)
        stop_sharing(download);
    return result < 0 ? store_explain_failure(err) : 0;
}

/* A chunk that another fiber is loading is skipped, so that this one can load the next. */
static void fetch_missing_of_batch(void *argument)
{
    struct batch *batch = argument;
    struct error err;

    while (batch->next < batch->chunks->count && !batch->failure.code) {
        int64_t number = number_of(batch->download, batch->chunks->items[batch->next++]);

        if (batch->download->states[number] == CHUNK_MISSING &&
            fetch_chunk(batch->download, number, &err) < 0)
            batch->failure = err;
    }
}

static int fetch_chunks(struct download *download, const struct list *chunks, struct error *err)
{
    AUTO_SHIELD bool shield = fiber_shield();
    struct fiber *fibers[MAX_PARALLEL_CHUNKS] = {0};
    struct batch batch = {download, chunks};
    size_t count = 0;

    for (size_t i = 0; i < chunks->count && count < COUNT(fibers); i++)
        if (download->states[number_of(download, chunks->items[i])] == CHUNK_MISSING)
            fibers[count++] = fiber_start(fetch_missing_of_batch, &batch);
    for (size_t i = 0; i < count; i++)
        fiber_join(fibers[i]);
    if (batch.failure.code) {
        *err = batch.failure;
        return failed(err);
    }
    for (size_t i = 0; i < chunks->count; i++)
        TRY(fetch_chunk(download, number_of(download, chunks->items[i]), err));
    return 0;
}

void download_list_missing(const struct download *download, struct list *chunks)
{
    for (size_t i = 0; download_index(download)->chunks[i]; i++)
        if (download->states[i] != CHUNK_PRESENT)
            list_add(chunks, download_index(download)->chunks[i]);
}

int download_ranges(struct download *download, const struct file_range *const *ranges,
                    struct error *err)
{
    AUTO_LIST struct list chunks = {0};

    for (; *ranges; ranges++)
        unpacking_find_chunks(&download->unpacking, (*ranges)->name, (*ranges)->offset,
                              (*ranges)->length, &chunks);
    return fetch_chunks(download, &chunks, err);
}

int download_open_file(const struct download *download, const char *name, int *fd,
                       struct error *err)
{
    if (download->seal_failure.code)
        return fail(err, EIO, "%s", download->seal_failure.message);
    *fd = openat(download->directory, name, O_RDONLY | O_CLOEXEC);
    return *fd < 0 ? fail_errno(err, "%s of %s", name, download->snapshot_id.text) : 0;
}

static int seal(void *argument, struct error *err)
{
    const struct download *download = argument;

    return subvolume_seal(download->path, download->snapshot_id.text, err);
}

int download_finish(struct download *download, struct error *err)
{
    AUTO_LIST struct list chunks = {0};

    find_all_chunks(download, &chunks);
    TRY(fetch_chunks(download, &chunks, err));

    AUTO_KEYED_UNLOCK struct keyed_lock lock =
        keyed_lock_acquire(&locks, download->snapshot_id.text);
    if (download->seal_failure.code == 0 && !download->is_sealed)
        download->is_sealed = worker_run(seal, download, &download->seal_failure) == 0;
    /* A failed flush may have lost pages, so the download is never used again. */
    stop_sharing(download);
    if (download->is_sealed)
        return 0;
    *err = download->seal_failure;
    return store_explain_failure(err);
}

int download_snapshot(struct cache_pin *pin, const char *snapshot_id, struct error *err)
{
    AUTO_DOWNLOAD struct download *download = NULL;

    if (download_open(pin, snapshot_id, &download, err) < 0 ||
        (download && download_finish(download, err) < 0))
        return fail_context(err, "fetch %s", snapshot_id);
    return 0;
}
