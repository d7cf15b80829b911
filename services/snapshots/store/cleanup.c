#include "services/snapshots/store/cleanup.h"

#include <btrfsutil.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/storage/space.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/chunks/upload.h"
#include "services/snapshots/gc/markers.h"
#include "services/snapshots/gc/survey.h"
#include "services/snapshots/integrity/repair.h"
#include "services/snapshots/store/cache.h"
#include "services/snapshots/store/inventory.h"

#define MIN_PERIOD 100
#define MAX_PERIOD SECONDS(5)
/* Each name costs the database a look-up, so a store that has many asks about them less often. */
#define SURVEY_GAP_MS_PER_NAME 100
#define MAX_SURVEY_GAP MINUTES(1)
/* A snapshot that was used within this time is likely about to be again. */
#define RECENTLY SECONDS(30)
#define RETRY_UPLOADS_EVERY SECONDS(30)
/* Making one again takes a boot, for which a new sandbox would wait. */
#define BASE_KEPT_FOR MINUTES(60)
#define CAPTURE_ABANDONED_US (MINUTES(60) * 1000)

struct round {
    int64_t began;
    struct inventory inventory;
};

static struct sentences sentences;
static int64_t started, survey_due_at;

static int64_t at_most_grace(int64_t milliseconds)
{
    return MIN(milliseconds, setting_milliseconds(SETTING_COLLECT_AFTER));
}

static bool is_base(const struct local_snapshot *local)
{
    return text_after(local->id.text, BASE_PREFIX) != NULL;
}

static bool is_idle(const struct round *round, const struct local_snapshot *local, int64_t duration)
{
    return !map_get(&round->inventory.used, local->id.text) &&
           MAX(cache_last_use(local->id.text), started) < round->began - duration;
}

/* Its template has left, or a newer kernel, agent or VMM has made another of the same kind. */
static bool is_outdated_base(const struct inventory *inventory, const struct local_snapshot *base)
{
    const struct local_snapshot *other;

    MAP_EACH (&inventory->snapshots, other)
        if (is_base(other) && other->created_us > base->created_us &&
            text_equal(other->parent_id.text, base->parent_id.text) &&
            memcmp(&other->shape, &base->shape, sizeof(base->shape)) == 0)
            return true;
    return !map_get(&inventory->snapshots, base->parent_id.text);
}

static void report_held(const struct inventory *inventory)
{
    AUTO(map_done) struct map held = {0};
    const struct local_snapshot *local;

    MAP_EACH (&inventory->snapshots, local)
        if (is_base(local) || map_get(&inventory->used, local->id.text) ||
            cache_last_use(local->id.text) == NO_DEADLINE)
            map_put(&held, local->name.text, &held);
    survey_set_held(&held);
}

static int remove_if_unwanted(const struct round *round, const struct local_snapshot *local,
                              struct error *err)
{
    bool rested = is_idle(round, local, setting_milliseconds(SETTING_COLLECT_AFTER));
    const char *id = local->id.text;

    if (!is_idle(round, local, 0))
        return 0;
    if (sentence_is_due(&sentences, id) ||
        (rested && is_base(local) && is_outdated_base(&round->inventory, local)))
        return cache_remove(id, round->began, err);
    /*
     * The present release of a template is always held. An older one may still be asked for. In a
     * cluster the present one may be another host's, so each stays until room is short.
     */
    if (rested && text_after(id, TEMPLATE_PREFIX) && !setting_given(SETTING_OBJECTS))
        return upload(id, err) < 0 ? failed(err) : cache_remove(id, NO_DEADLINE, err);
    return 0;
}

/* A base snapshot has no row, so only its age shows that its capture has been given up. */
static int remove_if_abandoned(const char *id, struct error *err)
{
    AUTO_FREE char *directory = store_path(STORE_INCOMING, id, NULL);
    struct stat status;

    if ((sentence_is_due(&sentences, id) && !text_after(id, BASE_PREFIX)) ||
        (stat(directory, &status) == 0 &&
         status.st_mtime * 1000000 < wall_us() - CAPTURE_ABANDONED_US))
        return store_remove(STORE_INCOMING, id, err);
    return 0;
}

/* Returns whether space is short. */
static int check_for_shortage(void *argument UNUSED, struct error *err)
{
    struct space space;

    TRY(space_measure(NULL, &space, err));
    return space.available < (setting_given(SETTING_STORE_RESERVE)
                                  ? setting_bytes(SETTING_STORE_RESERVE)
                                  : (space.size + space.growth) / 10);
}

/* btrfs counts space as free only once the removal is committed. */
static int commit_store(void *argument UNUSED, struct error *err)
{
    AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, NULL, NULL);

    return btrfs_util_sync(path) == BTRFS_UTIL_OK ? 0 : fail_errno(err, "flush %s", path);
}

static int by_last_use(const void *left, const void *right)
{
    const struct local_snapshot *a = *(void *const *)left, *b = *(void *const *)right;
    int64_t a_used = cache_last_use(a->id.text), b_used = cache_last_use(b->id.text);

    return (a_used > b_used) - (a_used < b_used)
               ?: (a->created_us > b->created_us) - (a->created_us < b->created_us);
}

static int make_room(const struct round *round, struct error *err)
{
    AUTO_LIST struct list evictable = {0};
    const struct local_snapshot *local;

    MAP_EACH (&round->inventory.snapshots, local)
        if (is_base(local) ? is_idle(round, local, BASE_KEPT_FOR)
                           : local->stored && is_idle(round, local, at_most_grace(RECENTLY)))
            list_add(&evictable, local);
    if (evictable.count > 0)
        qsort(evictable.items, evictable.count, sizeof(*evictable.items), by_last_use);
    for (size_t i = 0; i < evictable.count; i++) {
        int is_short = worker_run(check_for_shortage, NULL, err);

        if (is_short <= 0)
            return is_short;
        local = evictable.items[i];
        if (!is_base(local) && repair_before_eviction(local->id.text, err) < 0) {
            if (err->code == ENOTCONN)
                return failed(err);
            if (err->code != ENOENT)
                log_warning("check %s before evicting it: %s", local->id.text, err->message);
            continue;
        }
        TRY(cache_remove(local->id.text, round->began, err));
        TRY(worker_run(commit_store, NULL, err));
    }
    return 0;
}

/* One that a sandbox rests on must be stored even if its record has been deleted. */
static bool is_awaited(const struct local_snapshot *local, const struct verdict *verdict)
{
    const char *id = local->id.text;

    return map_get(&verdict->awaited, id) ||
           (text_after(id, "snap_") && !local->stored && !map_get(&verdict->unneeded, id));
}

/* This also repeats a snapshot.durable that was lost. */
static void resume_uploads(const struct inventory *inventory, const struct verdict *verdict)
{
    static int64_t due;
    const struct local_snapshot *local;

    if (now_ms() < due)
        return;
    due = deadline_in(at_most_grace(RETRY_UPLOADS_EVERY));
    MAP_EACH (&inventory->snapshots, local)
        if (is_awaited(local, verdict))
            upload_in_background(local->id.text, NULL);
}

static int tidy(struct error *err)
{
    AUTO_INVENTORY struct inventory inventory = {0};
    AUTO_VERDICT struct verdict verdict = {0};
    AUTO_LIST struct list names = {0};
    int64_t began = now_ms();
    const struct local_snapshot *local;

    TRY(worker_run(inventory_take, &inventory, err));
    report_held(&inventory);

    /* First, since a full disk may be why the database does not answer. */
    const struct round round = {began, inventory};
    TRY(make_room(&round, err));
    if (began < survey_due_at)
        return 0;

    MAP_EACH (&inventory.snapshots, local)
        list_add(&names, local->name.text);
    for (size_t i = 0; i < inventory.incoming.count; i++)
        list_add(&names, inventory.incoming.items[i]);
    TRY(survey(&names, &verdict, err));
    survey_due_at = began + MIN((int64_t)names.count * SURVEY_GAP_MS_PER_NAME,
                                at_most_grace(2 * MAX_SURVEY_GAP) / 2);
    sentences_update(&sentences, &verdict);
    resume_uploads(&inventory, &verdict);

    int result = worker_run(notices_tidy, NULL, err);
    for (size_t i = 0; i < inventory.snapshots.count; i++)
        result = remove_if_unwanted(&round, inventory.snapshots.entries[i].content, err) ?: result;
    for (size_t i = 0; i < inventory.incoming.count; i++)
        result = remove_if_abandoned(inventory.incoming.items[i], err) ?: result;
    return result;
}

void tidy_for_ever(void *argument UNUSED)
{
    int64_t period = MAX(at_most_grace(2 * MAX_PERIOD) / 2, MIN_PERIOD);

    started = now_ms();
    for (bool was_failing = false;; fiber_sleep(period)) {
        struct error err;
        bool failing = tidy(&err) < 0;

        if (failing && !was_failing)
            log_warning("tidy the store: %s", err.message);
        was_failing = failing;
    }
}
