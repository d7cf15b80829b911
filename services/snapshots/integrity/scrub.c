#include "services/snapshots/integrity/scrub.h"

#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/chunks/chunks.h"
#include "services/snapshots/gc/survey.h"
#include "services/snapshots/integrity/damage.h"
#include "services/snapshots/objects/objects.h"
#include "services/snapshots/periodic.h"

/*
 * This object has the start time of the latest pass, in microseconds. While that pass is
 * unfinished, a space and the last key that it checked follow.
 */
#define PROGRESS_KEY "scrub"
/* Progress is saved, and the election checked, this often. */
#define SLICE_MS SECONDS(10)
/* Each read counts as at least this many bytes, which also limits the rate of requests. */
#define MIN_READ_BYTES KIB(256)
#define MAX_CHECK_INTERVAL MINUTES(5)

struct pass {
    int64_t started_us;
    struct list chunks; /* of `struct object`, sorted by key; empty between passes */
    size_t next;
    bool unfinished; /* the last slice left chunks to check */
};

static void pass_done(struct pass *pass)
{
    list_done_owning(&pass->chunks);
    *pass = (struct pass){0};
}

static const char *key_at(const struct pass *pass, size_t position)
{
    return ((const struct object *)pass->chunks.items[position])->key;
}

/* Resumes the pass that any node left unfinished, or starts a new one if that is due. */
static int pass_load(struct pass *pass, struct error *err)
{
    AUTO_BUFFER struct buffer progress = {0};
    char *rest;

    if (object_get(PROGRESS_KEY, KIB(1), &progress, err) < 0 && err->code != ENOENT &&
        err->code != EFBIG)
        return failed(err);
    pass->started_us = strtoll(progress.data ?: "", &rest, 10);

    const char *last_key = text_after(rest, " ");
    if (!last_key) {
        int64_t age_ms = wall_us() / 1000 - pass->started_us / 1000;

        /* A time far in the future was written by a host with a wrong clock, and is ignored. */
        if (labs(age_ms) < setting_milliseconds(SETTING_SCRUB_INTERVAL))
            return 0;
        pass->started_us = wall_us();
    }
    TRY(objects_list(CHUNKS_PREFIX, &pass->chunks, err));
    objects_sort(&pass->chunks);
    while (last_key && pass->next < pass->chunks.count &&
           strcmp(key_at(pass, pass->next), last_key) <= 0)
        pass->next++;
    return 0;
}

static int pass_save(const struct pass *pass, struct error *err)
{
    AUTO_BUFFER struct buffer progress = {0};

    buffer_printf(&progress, "%ld", pass->started_us);
    if (pass->next < pass->chunks.count)
        buffer_printf(&progress, " %s", key_at(pass, pass->next - 1));
    return object_put(PROGRESS_KEY, buffer_bytes(&progress), err);
}

/*
 * Checks a chunk, and sleeps to keep to --scrub-rate. A missing chunk is not reported here, because
 * it may have been collected. The collector reports the missing chunks that are needed.
 */
static int scrub_chunk(const char *key, struct error *err)
{
    int64_t size = 0;
    int result = chunk_verify(key, &size, err);

    if (result == -EBADMSG)
        TRY(damage_report(key, err));
    else if (result < 0 && result != -ENOENT)
        return result;
    return fiber_sleep(MAX(size, MIN_READ_BYTES) * SECONDS(1) /
                       MAX(setting_bytes(SETTING_SCRUB_RATE), 1));
}

static int scrub_slice(void *argument, struct error *err)
{
    struct pass *pass = argument;

    if (pass->chunks.count == 0)
        TRY(pass_load(pass, err));
    if (pass->chunks.count == 0)
        return 0;
    for (int64_t end = deadline_in(SLICE_MS); pass->next < pass->chunks.count && now_ms() < end;
         pass->next++)
        TRY(scrub_chunk(key_at(pass, pass->next), err));
    TRY(pass_save(pass, err));
    pass->unfinished = pass->next < pass->chunks.count;
    return 0;
}

static int scrub(struct error *err)
{
    AUTO(pass_done) struct pass pass = {0};

    do {
        AUTO_SURVEY_RESULT struct survey_result survey = {0};

        TRY(survey_run(&(struct list){0}, &survey, err));
        if (!survey.collector)
            return 0;
        TRY(worker_run(scrub_slice, &pass, err));
    } while (pass.unfinished);
    return 0;
}

void scrub_loop(void *argument UNUSED)
{
    run_periodically("check stored chunks", scrub,
                     MIN(setting_milliseconds(SETTING_SCRUB_INTERVAL), MAX_CHECK_INTERVAL));
}
