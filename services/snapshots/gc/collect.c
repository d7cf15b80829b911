#include "services/snapshots/gc/collect.h"

#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/chunks/index.h"
#include "services/snapshots/gc/markers.h"
#include "services/snapshots/gc/survey.h"
#include "services/snapshots/integrity/alarm.h"
#include "services/snapshots/integrity/damage.h"
#include "services/snapshots/lazy/prefetch.h"
#include "services/snapshots/objects/objects.h"
#include "services/snapshots/periodic.h"
#include "services/snapshots/server/build_contexts.h"

/* This object has the id of the database that the storage belongs to. */
#define OWNER_KEY "cluster"

struct marking {
    struct list chunks; /* `struct object` for each chunk and damage report, sorted by key */
    bool *needed;       /* one flag for each entry of `chunks` */
    struct map visited; /* the indexes already marked from, by key and modification time */
    struct map damaged; /* the argument of alarms_update; owns its values */
};

static struct grace_timers grace_timers;

static void marking_done(struct marking *marking)
{
    char *key;

    MAP_EACH (&marking->damaged, key)
        free(key);
    map_done(&marking->damaged);
    list_done_owning(&marking->chunks);
    free(marking->needed);
    map_done(&marking->visited);
}

static int compare_key(const void *key, const void *item)
{
    return strcmp(key, (*(struct object *const *)item)->key);
}

/* Marks a key as needed, and returns whether it was in the listing. */
static bool mark(struct marking *marking, const char *key)
{
    void **found = bsearch(key, list_array(&marking->chunks), marking->chunks.count, sizeof(*found),
                           compare_key);

    if (found)
        marking->needed[found - marking->chunks.items] = true;
    return found != NULL;
}

/* Marks a chunk of the index `name` and its damage report, if any. Reports a missing chunk. */
static int mark_chunk(struct marking *marking, const char *name, const char *key, struct error *err)
{
    AUTO_FREE char *report = xasprintf(DAMAGE_PREFIX "%s", key);
    bool is_listed = mark(marking, key);
    int64_t modified_us;

    if (mark(marking, report))
        free(map_put(&marking->damaged, name, xstrdup(key)));
    else if (!is_listed && object_stat(key, &modified_us, err) == -ENOENT)
        return damage_report(key, err);
    return 0;
}

/*
 * Marks the chunks of one index, and sets `found` unless the index has been deleted. An unreadable
 * index might refer to any chunk, so it fails the whole collection.
 */
static int mark_from(struct marking *marking, const char *name, bool *found, struct error *err)
{
    AUTO_RECORD const struct snapshot_index *index = NULL;
    int result = index_get(name, &index, NULL, err);

    if (result == -EBADMSG) {
        struct error report_err;

        free(map_put(&marking->damaged, name, xstrdup(index_key(name).text)));
        if (damage_report(index_key(name).text, &report_err) < 0)
            log_warning("%s", report_err.message);
    }
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    for (const struct stored_chunk *const *chunk = index->chunks; *chunk; chunk++)
        TRY(mark_chunk(marking, name, chunk_key(*chunk).text, err));
    *found = true;
    return 0;
}

static int mark_from_new_indexes(struct marking *marking, struct error *err)
{
    AUTO_OWNING_LIST struct list indexes = {0};

    TRY(objects_list(INDEXES_PREFIX, &indexes, err));
    for (size_t i = 0; i < indexes.count; i++) {
        const struct object *index = indexes.items[i];
        AUTO_FREE char *version = xasprintf("%s %ld", index->key, index->modified_us);
        const char *name = index->key + strlen(INDEXES_PREFIX);
        bool found = false;

        if (text_is_name(name) && !map_get(&marking->visited, version))
            TRY(mark_from(marking, name, &found, err));
        if (found)
            map_put(&marking->visited, version, marking);
    }
    return 0;
}

/* Deletes unmarked chunks, starting at `*next`, until one sweep's time is up. */
static int sweep_chunks(struct marking *marking, size_t *next, struct error *err)
{
    AUTO_SWEEP struct sweep sweep = {0};

    TRY(sweep_begin(&sweep, err));
    /*
     * An upload whose marker the sweep did not see is either waiting for the sweep to end, or has
     * already written its index.
     */
    TRY(mark_from_new_indexes(marking, err));

    int64_t grace_start_us =
        sweep.marker.created_us - setting_milliseconds(SETTING_COLLECT_AFTER) * 1000;
    for (; *next < marking->chunks.count && sweep_has_time_left(&sweep); ++*next) {
        const struct object *chunk = marking->chunks.items[*next];
        int64_t modified_us;

        /* Get the time again, because an upload may have rewritten the chunk since the listing. */
        if (marking->needed[*next] || object_stat(chunk->key, &modified_us, err) < 0)
            continue;
        if (modified_us < MIN(sweep.protect_since_us, grace_start_us))
            TRY(object_delete(chunk->key, err));
    }
    return 0;
}

static int collect_chunks(void *argument, struct error *err)
{
    struct marking *marking = argument;
    struct list *chunks = &marking->chunks;

    TRY(objects_list(CHUNKS_PREFIX, chunks, err));
    TRY(objects_list(DAMAGE_PREFIX, chunks, err));
    objects_sort(chunks);
    marking->needed = xcalloc(chunks->count + 1, sizeof(*marking->needed));
    TRY(mark_from_new_indexes(marking, err));
    for (size_t next = 0; next < chunks->count;) {
        if (marking->needed[next])
            next++;
        else
            TRY(sweep_chunks(marking, &next, err));
    }
    return 0;
}

static int delete_indexes(void *argument, struct error *err)
{
    const struct list *names = argument;

    for (size_t next = 0; next < names->count;) {
        AUTO_SWEEP struct sweep sweep = {0};

        TRY(sweep_begin(&sweep, err));
        for (; next < names->count && sweep_has_time_left(&sweep); next++)
            if (!map_get(&sweep.protected_indexes, names->items[next]))
                TRY(index_delete(names->items[next], err));
    }
    return 0;
}

static int list_indexes(void *names, struct error *err)
{
    AUTO_OWNING_LIST struct list indexes = {0};

    TRY(objects_list(INDEXES_PREFIX, &indexes, err));
    for (size_t i = 0; i < indexes.count; i++) {
        const char *name = ((struct object *)indexes.items[i])->key + strlen(INDEXES_PREFIX);

        if (text_is_name(name))
            list_add(names, xstrdup(name));
    }
    return 0;
}

/*
 * Checks that the storage belongs to this database, and claims it if it has no owner. Any other
 * database would report every stored snapshot as unneeded.
 */
static int check_owner(void *cluster_id, struct error *err)
{
    AUTO_BUFFER struct buffer owner = {0};
    int result = object_get(OWNER_KEY, KIB(1), &owner, err);

    if (result == -ENOENT)
        return object_put(OWNER_KEY, (struct bytes){cluster_id, strlen(cluster_id)}, err);
    TRY(result);
    if (text_equal(owner.data, cluster_id))
        return 0;
    return fail(err, EPERM,
                "object storage belongs to another database, so nothing is deleted; restore that "
                "one, or remove the object '" OWNER_KEY "' to discard what it stored");
}

static int collect(struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};
    AUTO_SURVEY_RESULT struct survey_result survey = {0};
    AUTO_LIST struct list due = {0};

    /* The first survey has no names, and only finds out whether this node is the collector. */
    TRY(survey_run(&names, &survey, err));
    if (survey.collector) {
        TRY(worker_run(check_owner, survey.cluster_id.text, err));
        TRY(worker_run(list_indexes, &names, err));
        TRY(survey_run(&names, &survey, err));
    }
    grace_timers_update(&grace_timers, &survey);
    if (!survey.collector)
        return 0;
    for (size_t i = 0; i < names.count; i++)
        if (grace_has_expired(&grace_timers, names.items[i]))
            list_add(&due, names.items[i]);
    TRY(worker_run(delete_indexes, &due, err));
    TRY(worker_run(build_contexts_delete_expired, NULL, err));
    TRY(worker_run(prefetch_delete_expired, NULL, err));

    AUTO(marking_done) struct marking marking = {0};
    int result = worker_run(collect_chunks, &marking, err);
    alarms_update(&marking.damaged);
    return result;
}

void collect_loop(void *argument UNUSED)
{
    run_periodically("collect garbage", collect, setting_milliseconds(SETTING_COLLECT_AFTER) / 2);
}
