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

/* When the last pass began, in microseconds; and until it has ended, a space and its last key. */
#define PROGRESS_KEY "scrub"
/* Progress is saved, and the election checked, this often. */
#define SLICE_MS SECONDS(10)
/* Each read counts for at least this much, which bounds the rate of requests too. */
#define MIN_READ_BYTES KIB(256)
#define MIN_PERIOD_MS 100

struct pass {
    int64_t began_us;
    struct list chunks; /* of `struct object`, by key; empty between passes */
    size_t next;
};

static void pass_drop(struct pass *pass)
{
    list_done_owning(&pass->chunks);
    *pass = (struct pass){0};
}

static const char *key_at(const struct pass *pass, size_t place)
{
    return ((const struct object *)pass->chunks.items[place])->key;
}

/* Takes up the pass that any node has left unfinished, or begins one if that is due. */
static int pass_load(struct pass *pass, struct error *err)
{
    AUTO_BUFFER struct buffer progress = {0};
    char *rest;

    if (object_get(PROGRESS_KEY, KIB(1), &progress, err) < 0 && err->code != ENOENT &&
        err->code != EFBIG)
        return failed(err);
    pass->began_us = strtoll(progress.data ?: "", &rest, 10);

    const char *last_key = text_after(rest, " ");
    if (!last_key) {
        int64_t age_ms = wall_us() / 1000 - pass->began_us / 1000;

        /* A time that is far ahead was written by a host with a wrong clock. */
        if (labs(age_ms) < setting_milliseconds(SETTING_SCRUB_INTERVAL))
            return 0;
        pass->began_us = wall_us();
    }
    TRY(objects_list(CHUNKS, &pass->chunks, err));
    objects_sort(&pass->chunks);
    while (last_key && pass->next < pass->chunks.count &&
           strcmp(key_at(pass, pass->next), last_key) <= 0)
        pass->next++;
    return 0;
}

static int pass_save(const struct pass *pass, struct error *err)
{
    AUTO_BUFFER struct buffer progress = {0};

    buffer_printf(&progress, "%ld", pass->began_us);
    if (pass->next < pass->chunks.count)
        buffer_printf(&progress, " %s", key_at(pass, pass->next - 1));
    return object_put(PROGRESS_KEY, buffer_bytes(&progress), err);
}

/* A chunk that has gone since the listing is the collector's business. */
static int scrub_chunk(const char *key, struct error *err)
{
    int size = chunk_verify(key, err);

    if (size == -EBADMSG)
        TRY(damage_report(key, err));
    else if (size < 0 && size != -ENOENT)
        return size;
    return fiber_sleep(MAX(size, MIN_READ_BYTES) * SECONDS(1) /
                       MAX(setting_bytes(SETTING_SCRUB_RATE), 1));
}

/* Returns whether there is more to do. */
static int scrub_slice(void *argument, struct error *err)
{
    struct pass *pass = argument;

    if (pass->chunks.count == 0)
        TRY(pass_load(pass, err));
    if (pass->chunks.count == 0)
        return false;
    for (int64_t end = deadline_in(SLICE_MS); pass->next < pass->chunks.count && now_ms() < end;
         pass->next++)
        TRY(scrub_chunk(key_at(pass, pass->next), err));
    TRY(pass_save(pass, err));
    return pass->next < pass->chunks.count;
}

static int scrub(struct error *err)
{
    AUTO(pass_drop) struct pass pass = {0};
    int more;

    do {
        AUTO_VERDICT struct verdict verdict = {0};

        TRY(survey(&(struct list){0}, &verdict, err));
        TRY(more = verdict.collector ? worker_run(scrub_slice, &pass, err) : false);
    } while (more);
    return 0;
}

void scrub_for_ever(void *argument UNUSED)
{
    int64_t period =
        MAX(MIN(setting_milliseconds(SETTING_SCRUB_INTERVAL), MINUTES(5)), MIN_PERIOD_MS);

    for (bool was_failing = false;; fiber_sleep(period)) {
        struct error err;
        bool failing = scrub(&err) < 0;

        if (failing && !was_failing)
            log_warning("check stored chunks: %s", err.message);
        was_failing = failing;
    }
}
