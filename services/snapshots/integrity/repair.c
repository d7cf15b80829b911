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

#define MIN_PERIOD_MS 100
#define MAX_PERIOD_MS SECONDS(30)

struct inspection {
    const char *snapshot_id;
    const struct map *reported; /* the keys to look at; NULL for all of its owner's */
};

struct chunk_job {
    const char *snapshot_id;
    const struct snapshot_index *index;
    int64_t chunk;
    bool *stays_damaged;
};

/* Chunks that were read before an eviction. A sandbox's snapshots share most of theirs. */
static struct map verified;
static int64_t verified_until;

/* Copies into `pages` those of the chunk that a file of the snapshot has. */
static int gather_pages(const struct chunk_job *job, const struct stored_file *file, char *pages,
                        struct error *err)
{
    AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, job->snapshot_id, file->name);
    AUTO_EXTENTS struct extents runs = runs_decode(file);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail_errno(err, "%s", path);
    EXTENTS_EACH (&runs, run)
        if (CHUNK_AT(run->address) == job->chunk && pread(fd, pages + PAGE_AT(run->address) * PAGE,
                                                          run->count * PAGE, run->start * PAGE) < 0)
            return fail_errno(err, "%s", path);
    return 0;
}

static int mend_chunk(void *argument, struct error *err)
{
    const struct chunk_job *job = argument;
    const struct stored_chunk *chunk = job->index->chunks[job->chunk];
    struct key key = chunk_key(chunk);
    int result = chunk_verify(key.text, err);

    if (result != -EBADMSG && result != -ENOENT)
        return MIN(result, 0);

    AUTO_FREE char *pages = xcalloc(chunk->pages, PAGE);
    for (const struct stored_file *const *file = job->index->files; *file; file++)
        TRY(gather_pages(job, *file, pages, err));
    *job->stays_damaged = !text_equal(digest_of(pages, chunk->pages * PAGE).text, chunk->digest);
    if (*job->stays_damaged)
        return damage_report(key.text, err);
    TRY(compressed_put(key.text, (struct bytes){pages, chunk->pages * PAGE}, err));
    log_info("repaired %s from %s", key.text, job->snapshot_id);
    return damage_withdraw(key.text, err);
}

static bool is_in_question(const struct inspection *inspection, const struct snapshot_index *index,
                           const struct stored_chunk *chunk)
{
    if (inspection->reported)
        return map_get(inspection->reported, chunk_key(chunk).text) != NULL;
    return text_equal(chunk->owner, index->owner) && !map_get(&verified, chunk_key(chunk).text);
}

/* Returns whether the snapshot needs another index. */
static int mend_chunks(void *argument, struct error *err)
{
    const struct inspection *inspection = argument;
    AUTO_RECORD const struct snapshot_index *index = NULL;
    int result = index_get(index_name(inspection->snapshot_id).text, &index, err);
    bool needs_index = false;

    if (result < 0)
        return result == -EBADMSG ? true : result;

    AUTO_FREE bool *stays_damaged = xcalloc(array_length(index->chunks) + 1, sizeof(bool));
    AUTO_THREAD_GROUP struct thread_group threads = {0};
    for (int64_t i = 0; index->chunks[i]; i++) {
        if (!is_in_question(inspection, index, index->chunks[i]))
            continue;

        struct chunk_job *job = NEW(struct chunk_job);
        *job = (struct chunk_job){inspection->snapshot_id, index, i, &stays_damaged[i]};
        TRY(thread_group_start(&threads, mend_chunk, job, err));
    }
    TRY(thread_group_wait(&threads, err));
    for (size_t i = 0; index->chunks[i]; i++) {
        needs_index |= stays_damaged[i];
        if (!inspection->reported && !stays_damaged[i] &&
            is_in_question(inspection, index, index->chunks[i]))
            map_put(&verified, chunk_key(index->chunks[i]).text, &verified);
    }
    return needs_index;
}

static int repair(struct inspection inspection, struct error *err)
{
    int needs_index;

    TRY(needs_index = worker_run(mend_chunks, &inspection, err));
    if (needs_index && upload(inspection.snapshot_id, err) < 0)
        return fail_context(err, "store %s again", inspection.snapshot_id);
    return 0;
}

int repair_before_eviction(const char *snapshot_id, struct error *err)
{
    if (now_ms() >= verified_until) {
        map_done(&verified);
        verified_until = deadline_in(setting_milliseconds(SETTING_COLLECT_AFTER));
    }
    return repair((struct inspection){snapshot_id}, err);
}

static int list_reports(void *keys, struct error *err)
{
    return damage_list(keys, err);
}

/* Such as those that the operator has put back from a backup. */
static int withdraw_sound_chunks(void *argument, struct error *err)
{
    const struct map *reported = argument;

    for (size_t i = 0; i < reported->count; i++) {
        const char *key = reported->entries[i].key;

        if (text_after(key, CHUNKS) && chunk_verify(key, err) >= 0)
            TRY(damage_withdraw(key, err));
    }
    return 0;
}

static int repair_all(struct map *reported, struct error *err)
{
    AUTO_FREE char *directory = store_path(STORE_SNAPSHOTS, NULL, NULL);
    AUTO_OWNING_LIST struct list ids = {0};

    TRY(worker_run(withdraw_sound_chunks, reported, err));
    TRY(directory_list(directory, &ids, err));
    for (size_t i = 0; i < ids.count; i++) {
        if (!text_is_name(ids.items[i]) ||
            repair((struct inspection){ids.items[i], reported}, err) == 0 || err->code == ENOENT)
            continue;
        if (err->code == ENOTCONN)
            return failed(err);
        log_warning("repair %s: %s", (char *)ids.items[i], err->message);
    }
    return 0;
}

/* Reports that were there at the last attempt are tried again only now and then. */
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

void repair_for_ever(void *argument UNUSED)
{
    int64_t period =
        MAX(MIN(setting_milliseconds(SETTING_COLLECT_AFTER) / 2, MAX_PERIOD_MS), MIN_PERIOD_MS);

    for (bool was_failing = false; fiber_sleep(period) == 0;) {
        struct error err;
        bool failing = repair_if_due(&err) < 0;

        if (failing && !was_failing)
            log_warning("repair object storage: %s", err.message);
        was_failing = failing;
    }
}
