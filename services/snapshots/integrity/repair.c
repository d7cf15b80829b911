#include "services/snapshots/integrity/repair.h"

#include <fcntl.h>
#include <sys/param.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/async/thread_group.h"
#include "lib/digest.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/chunks/index.h"
#include "services/snapshots/chunks/upload.h"
#include "services/snapshots/integrity/damage.h"
#include "services/snapshots/periodic.h"

#define MAX_INTERVAL SECONDS(30)

struct repair_job {
    const char *snapshot_id;
    const struct map *reported; /* the keys to check; NULL means all the chunks of its owner */
    bool needs_new_index;       /* the result: rewriting chunks was not enough */
};

struct chunk_job {
    const char *snapshot_id;
    const struct snapshot_index *index;
    int64_t chunk;
    bool *unrepaired;
};

/*
 * Chunks verified for a recent eviction. The snapshots of one sandbox share most of their chunks.
 */
static struct map verified;
static int64_t verified_expiry;

/* Fills in the pages of the chunk that this file of the local snapshot contains. */
static int read_chunk_pages(const struct chunk_job *job, const struct stored_file *file,
                            char *pages, struct error *err)
{
    AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, job->snapshot_id, file->name);
    AUTO_EXTENTS struct extents runs = runs_decode(file);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail_errno(err, "%s", path);
    EXTENTS_EACH (&runs, run)
        if (CHUNK_AT(run->address) == job->chunk &&
            pread(fd, pages + PAGE_AT(run->address) * PAGE_BYTES, run->count * PAGE_BYTES,
                  run->start * PAGE_BYTES) < 0)
            return fail_errno(err, "%s", path);
    return 0;
}

static int repair_chunk(void *argument, struct error *err)
{
    const struct chunk_job *job = argument;
    const struct stored_chunk *chunk = job->index->chunks[job->chunk];
    struct object_key key = chunk_key(chunk);
    int result = chunk_verify(key.text, NULL, err);

    if (result != -EBADMSG && result != -ENOENT)
        return result;

    AUTO_FREE char *pages = xcalloc(chunk->pages, PAGE_BYTES);
    for (const struct stored_file *const *file = job->index->files; *file; file++)
        TRY(read_chunk_pages(job, *file, pages, err));
    *job->unrepaired = !text_equal(digest_of(pages, chunk->pages * PAGE_BYTES).text, chunk->digest);
    if (*job->unrepaired)
        return damage_report(key.text, err);
    TRY(compressed_put(key.text, (struct bytes){pages, chunk->pages * PAGE_BYTES}, NULL, err));
    log_info("repaired %s from %s", key.text, job->snapshot_id);
    return damage_clear(key.text, err);
}

static bool needs_check(const struct repair_job *job, const struct snapshot_index *index,
                        const struct stored_chunk *chunk)
{
    if (job->reported)
        return map_get(job->reported, chunk_key(chunk).text) != NULL;
    return text_equal(chunk->owner, index->owner) && !map_get(&verified, chunk_key(chunk).text);
}

static int repair_chunks(void *argument, struct error *err)
{
    struct repair_job *job = argument;
    AUTO_RECORD const struct snapshot_index *index = NULL;
    int result = index_get(index_name(job->snapshot_id).text, &index, NULL, err);

    if (result == -EBADMSG) {
        job->needs_new_index = true;
        return 0;
    }
    TRY(result);

    AUTO_FREE bool *unrepaired = xcalloc(array_length(index->chunks) + 1, sizeof(bool));
    AUTO_THREAD_GROUP struct thread_group threads = {0};
    for (int64_t i = 0; index->chunks[i]; i++) {
        if (!needs_check(job, index, index->chunks[i]))
            continue;

        struct chunk_job *chunk_job = NEW(struct chunk_job);
        *chunk_job = (struct chunk_job){.snapshot_id = job->snapshot_id,
                                        .index = index,
                                        .chunk = i,
                                        .unrepaired = &unrepaired[i]};
        TRY(thread_group_start(&threads, repair_chunk, chunk_job, err));
    }
    TRY(thread_group_wait(&threads, err));
    for (size_t i = 0; index->chunks[i]; i++) {
        job->needs_new_index |= unrepaired[i];
        if (!job->reported && !unrepaired[i] && needs_check(job, index, index->chunks[i]))
            map_put(&verified, chunk_key(index->chunks[i]).text, &verified);
    }
    return 0;
}

static int repair(struct repair_job job, struct error *err)
{
    TRY(worker_run(repair_chunks, &job, err));
    if (job.needs_new_index && upload(job.snapshot_id, err) < 0)
        return fail_context(err, "store %s again", job.snapshot_id);
    return 0;
}

int repair_before_eviction(const char *snapshot_id, struct error *err)
{
    if (now_ms() >= verified_expiry) {
        map_done(&verified);
        verified_expiry = deadline_in(setting_milliseconds(SETTING_COLLECT_AFTER));
    }
    return repair((struct repair_job){snapshot_id}, err);
}

static int list_reports(void *keys, struct error *err)
{
    return damage_list(keys, err);
}

/* Clears the reports of chunks that are intact again, such as those restored from a backup. */
static int clear_obsolete_reports(void *argument, struct error *err)
{
    const struct map *reported = argument;

    for (size_t i = 0; i < reported->count; i++) {
        const char *key = reported->entries[i].key;

        if (text_after(key, CHUNKS_PREFIX) && chunk_verify(key, NULL, err) == 0)
            TRY(damage_clear(key, err));
    }
    return 0;
}

static int repair_all(struct map *reported, struct error *err)
{
    AUTO_FREE char *directory = store_path(STORE_SNAPSHOTS, NULL, NULL);
    AUTO_OWNING_LIST struct list ids = {0};

    TRY(worker_run(clear_obsolete_reports, reported, err));
    TRY(directory_list(directory, &ids, err));
    for (size_t i = 0; i < ids.count; i++) {
        if (!text_is_name(ids.items[i]) ||
            repair((struct repair_job){ids.items[i], reported}, err) == 0 || err->code == ENOENT)
            continue;
        if (err->code == ENOTCONN)
            return failed(err);
        log_warning("repair %s: %s", (char *)ids.items[i], err->message);
    }
    return 0;
}

/*
 * A new report triggers a repair at once. Reports that were already tried are retried less often.
 */
static int repair_if_due(struct error *err)
{
    static struct map tried;
    static int64_t retry_at;
    AUTO(map_done) struct map reported = {0};
    bool is_due = false;

    TRY(worker_run(list_reports, &reported, err));
    for (size_t i = 0; i < reported.count; i++)
        is_due |= now_ms() >= retry_at || !map_get(&tried, reported.entries[i].key);
    if (is_due) {
        TRY(repair_all(&reported, err));
        retry_at = deadline_in(setting_milliseconds(SETTING_COLLECT_AFTER));
    }
    map_done(&tried);
    tried = reported;
    reported = (struct map){0};
    return 0;
}

void repair_loop(void *argument UNUSED)
{
    int64_t interval = MIN(setting_milliseconds(SETTING_COLLECT_AFTER) / 2, MAX_INTERVAL);

    fiber_sleep(MAX(interval, MIN_TASK_INTERVAL_MS));
    run_periodically("repair object storage", repair_if_due, interval);
}
