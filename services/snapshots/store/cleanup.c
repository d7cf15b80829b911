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
#include "services/snapshots/periodic.h"
#include "services/snapshots/store/cache.h"
#include "services/snapshots/store/inventory.h"

#define MAX_INTERVAL SECONDS(5)
/* Each name costs a database lookup, so a store with many snapshots is surveyed less often. */
#define SURVEY_INTERVAL_MS_PER_NAME 100
#define MAX_SURVEY_INTERVAL MINUTES(1)
/* A snapshot that was used this recently is likely to be used again soon. */
#define MIN_IDLE_TO_EVICT SECONDS(30)
#define UPLOAD_RETRY_INTERVAL SECONDS(30)
/* Recreating a base snapshot takes a boot, which a new sandbox would have to wait for. */
#define MIN_IDLE_TO_EVICT_BASE MINUTES(60)
#define CAPTURE_TIMEOUT_US (MINUTES(60) * 1000)

struct pass {
    int64_t started_at;
    struct inventory inventory;
};

static struct grace_timers grace_timers;
static int64_t service_started_at, survey_due_at;

static int64_t cap_to_grace_period(int64_t milliseconds)
{
    return MIN(milliseconds, setting_milliseconds(SETTING_COLLECT_AFTER));
}

static bool is_base(const struct local_snapshot *local)
{
    return text_after(local->id.text, BASE_PREFIX) != NULL;
}

static bool is_idle(const struct pass *pass, const struct local_snapshot *local, int64_t duration)
{
    return !map_get(&pass->inventory.used, local->id.text) &&
           MAX(cache_last_use(local->id.text), service_started_at) < pass->started_at - duration;
}

/*
 * A base snapshot is outdated when its template has been removed, or when a newer kernel, agent or
 * VMM has produced another for the same template and size.
 */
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

static void report_in_use(const struct inventory *inventory)
{
    AUTO(map_done) struct map in_use = {0};
    const struct local_snapshot *local;

    MAP_EACH (&inventory->snapshots, local)
        if (is_base(local) || cache_last_use(local->id.text) == NO_DEADLINE)
            map_put(&in_use, local->name.text, &in_use);
    /* A VM may run on a snapshot that is still being downloaded. */
    for (size_t i = 0; i < inventory->used.count; i++)
        if (!text_after(inventory->used.entries[i].key, BASE_PREFIX))
            map_put(&in_use, inventory->used.entries[i].key, &in_use);
    survey_set_in_use(&in_use);
}

static int remove_if_unneeded(const struct pass *pass, const struct local_snapshot *local,
                              struct error *err)
{
    bool idle_for_grace_period = is_idle(pass, local, setting_milliseconds(SETTING_COLLECT_AFTER));
    const char *id = local->id.text;

    if (!is_idle(pass, local, 0))
        return 0;
    if (grace_has_expired(&grace_timers, id) ||
        (idle_for_grace_period && is_base(local) && is_outdated_base(&pass->inventory, local)))
        return cache_remove(id, pass->started_at, err);
    /*
     * The current release of a template is always pinned. An older one may still be requested, so
     * it is uploaded before removal. In a cluster the current release may be another host's, so all
     * are kept until space is low.
     */
    if (idle_for_grace_period && text_after(id, TEMPLATE_PREFIX) &&
        !setting_given(SETTING_OBJECTS)) {
        TRY(upload(id, err));
        return cache_remove(id, NO_DEADLINE, err);
    }
    return 0;
}

/*
 * Removes a capture that will never be sealed. A base snapshot has no row in the database, so only
 * its age shows that.
 */
static int remove_if_abandoned(const char *id, struct error *err)
{
    AUTO_FREE char *directory = store_path(STORE_INCOMING, id, NULL);
    struct stat status;

    if ((grace_has_expired(&grace_timers, id) && !text_after(id, BASE_PREFIX)) ||
        (stat(directory, &status) == 0 &&
         status.st_mtime * 1000000 < wall_us() - CAPTURE_TIMEOUT_US))
        return store_remove(STORE_INCOMING, id, err);
    return 0;
}

static int check_space(void *argument, struct error *err)
{
    bool *is_low = argument;
    struct space space;

    TRY(space_measure(NULL, &space, err));
    *is_low = space.available < (setting_given(SETTING_STORE_RESERVE)
                                     ? setting_bytes(SETTING_STORE_RESERVE)
                                     : (space.size + space.growth) / 10);
    return 0;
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

    if (a_used != b_used)
        return a_used > b_used ? 1 : -1;
    return (a->created_us > b->created_us) - (a->created_us < b->created_us);
}

static int evict_while_space_is_low(const struct pass *pass, struct error *err)
{
    AUTO_LIST struct list evictable = {0};
    const struct local_snapshot *local;

    MAP_EACH (&pass->inventory.snapshots, local)
        if (is_base(local)
                ? is_idle(pass, local, MIN_IDLE_TO_EVICT_BASE)
                : local->stored && is_idle(pass, local, cap_to_grace_period(MIN_IDLE_TO_EVICT)))
            list_add(&evictable, local);
    if (evictable.count > 0)
        qsort(evictable.items, evictable.count, sizeof(*evictable.items), by_last_use);
    for (size_t i = 0; i < evictable.count; i++) {
        bool is_low = false;

        TRY(worker_run(check_space, &is_low, err));
        if (!is_low)
            return 0;
        local = evictable.items[i];
        if (!is_base(local) && repair_before_eviction(local->id.text, err) < 0) {
            if (err->code == ENOTCONN)
                return failed(err);
            if (err->code != ENOENT)
                log_warning("check %s before evicting it: %s", local->id.text, err->message);
            continue;
        }
        TRY(cache_remove(local->id.text, pass->started_at, err));
        TRY(worker_run(commit_store, NULL, err));
    }
    return 0;
}

/* A snapshot that a sandbox depends on must be uploaded even if the user has deleted it. */
static bool needs_upload(const struct local_snapshot *local, const struct survey_result *survey)
{
    const char *id = local->id.text;

    return map_get(&survey->awaited, id) ||
           (text_after(id, "snap_") && !local->stored && !map_get(&survey->unneeded, id));
}

/* This also publishes snapshot.durable again, in case that event was lost. */
static void resume_uploads(const struct inventory *inventory, const struct survey_result *survey)
{
    static int64_t due;
    const struct local_snapshot *local;

    if (now_ms() < due)
        return;
    due = deadline_in(cap_to_grace_period(UPLOAD_RETRY_INTERVAL));
    MAP_EACH (&inventory->snapshots, local)
        if (needs_upload(local, survey))
            upload_in_background(local->id.text, NULL);
}

static int clean_up(struct error *err)
{
    AUTO_INVENTORY struct inventory inventory = {0};
    AUTO_SURVEY_RESULT struct survey_result survey = {0};
    AUTO_LIST struct list names = {0};
    int64_t started_at = now_ms();
    const struct local_snapshot *local;

    TRY(worker_run(inventory_take, &inventory, err));
    report_in_use(&inventory);

    /* Evict before the survey, because a full disk may be the reason that the database is down. */
    const struct pass pass = {started_at, inventory};
    TRY(evict_while_space_is_low(&pass, err));
    if (started_at < survey_due_at)
        return 0;

    MAP_EACH (&inventory.snapshots, local)
        list_add(&names, local->name.text);
    for (size_t i = 0; i < inventory.incoming.count; i++)
        list_add(&names, inventory.incoming.items[i]);
    TRY(survey_run(&names, &survey, err));
    survey_due_at = started_at + MIN((int64_t)names.count * SURVEY_INTERVAL_MS_PER_NAME,
                                     cap_to_grace_period(2 * MAX_SURVEY_INTERVAL) / 2);
    grace_timers_update(&grace_timers, &survey);
    resume_uploads(&inventory, &survey);

    /* One failure does not stop the rest. The last one is returned. */
    int result = worker_run(markers_remove_stale, NULL, err);
    for (size_t i = 0; i < inventory.snapshots.count; i++)
        if (remove_if_unneeded(&pass, inventory.snapshots.entries[i].content, err) < 0)
            result = failed(err);
    for (size_t i = 0; i < inventory.incoming.count; i++)
        if (remove_if_abandoned(inventory.incoming.items[i], err) < 0)
            result = failed(err);
    return result;
}

void cleanup_loop(void *argument UNUSED)
{
    service_started_at = now_ms();
    run_periodically("clean up the store", clean_up, cap_to_grace_period(2 * MAX_INTERVAL) / 2);
}
