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
#include "services/snapshots/objects/objects.h"
#include "services/snapshots/server/build_contexts.h"

#define MIN_PERIOD 100
#define OWNER_KEY "cluster"

struct marking {
    struct list chunks; /* and reports of damage: of `struct object`, by key */
    bool *needed;       /* for each of them */
    struct map read;    /* the indexes that have been marked from, by key and time */
    struct map damaged; /* as alarms_update takes it, with keys to free */
};

static struct sentences sentences;

static void marking_done(struct marking *marking)
{
    char *key;

    MAP_EACH (&marking->damaged, key)
        free(key);
    map_done(&marking->damaged);
    list_done_owning(&marking->chunks);
    free(marking->needed);
    map_done(&marking->read);
}

static int has_key(const void *key, const void *item)
{
    return strcmp(key, (*(struct object *const *)item)->key);
}

/* Returns whether the key was listed. */
static bool mark(struct marking *marking, const char *key)
{
    void **found =
        bsearch(key, list_array(&marking->chunks), marking->chunks.count, sizeof(*found), has_key);

    if (found)
        marking->needed[found - marking->chunks.items] = true;
    return found != NULL;
}

/* A report of damage is kept for as long as the chunk is needed. */
static int mark_chunk(struct marking *marking, const char *name, const char *key, struct error *err)
{
    AUTO_FREE char *report = xasprintf(DAMAGE_REPORTS "%s", key);
    bool is_listed = mark(marking, key);

    if (mark(marking, report))
        free(map_put(&marking->damaged, name, xstrdup(key)));
    else if (!is_listed && object_written_us(key, err) == -ENOENT)
        return damage_report(key, err);
    return 0;
}

/*
 * Returns whether the index was there. One that cannot be read might name any chunk, and so stops
 * the collection.
 */
static int mark_from(struct marking *marking, const char *name, struct error *err)
{
    AUTO_RECORD const struct snapshot_index *index = NULL;
    int result = index_get(name, &index, err);

    if (result == -EBADMSG) {
        struct error unreported;

        free(map_put(&marking->damaged, name, xstrdup(index_key(name).text)));
        if (damage_report(index_key(name).text, &unreported) < 0)
            log_warning("%s", unreported.message);
    }
    if (result < 0)
        return result == -ENOENT ? false : result;
    for (const struct stored_chunk *const *chunk = index->chunks; *chunk; chunk++)
        TRY(mark_chunk(marking, name, chunk_key(*chunk).text, err));
    return true;
}

static int mark_from_new_indexes(struct marking *marking, struct error *err)
{
    AUTO_OWNING_LIST struct list indexes = {0};

    TRY(objects_list(INDEXES, &indexes, err));
    for (size_t i = 0; i < indexes.count; i++) {
        const struct object *index = indexes.items[i];
        AUTO_FREE char *version = xasprintf("%s %ld", index->key, index->written_us);
        const char *name = index->key + strlen(INDEXES);
        int was_there = false;

        if (text_is_name(name) && !map_get(&marking->read, version))
            TRY(was_there = mark_from(marking, name, err));
        if (was_there)
            map_put(&marking->read, version, marking);
    }
    return 0;
}

/* Goes on from chunk `*next` for as long as one sweep may last. */
static int sweep_chunks(struct marking *marking, size_t *next, struct error *err)
{
    AUTO_SWEEP struct sweep sweep = {0};

    TRY(sweep_begin(&sweep, err));
    /* An upload that the sweep has not seen is either waiting for it, or has written its index. */
    TRY(mark_from_new_indexes(marking, err));

    int64_t young_us = sweep.notice.posted_us - setting_milliseconds(SETTING_COLLECT_AFTER) * 1000;
    for (; *next < marking->chunks.count && sweep_may_go_on(&sweep); ++*next) {
        const struct object *chunk = marking->chunks.items[*next];
        int64_t written_us = marking->needed[*next] ? -1 : object_written_us(chunk->key, err);

        if (written_us >= 0 && written_us < MIN(sweep.spare_from_us, young_us))
            TRY(object_delete(chunk->key, err));
    }
    return 0;
}

static int collect_chunks(void *argument, struct error *err)
{
    struct marking *marking = argument;
    struct list *chunks = &marking->chunks;

    TRY(objects_list(CHUNKS, chunks, err));
    TRY(objects_list(DAMAGE_REPORTS, chunks, err));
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
        for (; next < names->count && sweep_may_go_on(&sweep); next++)
            if (!map_get(&sweep.spared_names, names->items[next]))
                TRY(index_delete(names->items[next], err));
    }
    return 0;
}

static int list_indexes(void *names, struct error *err)
{
    AUTO_OWNING_LIST struct list indexes = {0};

    TRY(objects_list(INDEXES, &indexes, err));
    for (size_t i = 0; i < indexes.count; i++) {
        const char *name = ((struct object *)indexes.items[i])->key + strlen(INDEXES);

        if (text_is_name(name))
            list_add(names, xstrdup(name));
    }
    return 0;
}

/* To any other database, all that is stored would seem unneeded. */
static int check_owner(void *cluster_id, struct error *err)
{
    AUTO_BUFFER struct buffer mark = {0};

    if (object_get(OWNER_KEY, KIB(1), &mark, err) < 0)
        return err->code == ENOENT
                   ? object_put(OWNER_KEY, (struct bytes){cluster_id, strlen(cluster_id)}, err)
                   : failed(err);
    if (text_equal(mark.data, cluster_id))
        return 0;
    return fail(err, EPERM,
                "object storage belongs to another database, so nothing is deleted; restore that "
                "one, or remove the object '" OWNER_KEY "' to give up what it stored");
}

static int collect(struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};
    AUTO_VERDICT struct verdict verdict = {0};
    AUTO_LIST struct list due = {0};

    TRY(survey(&names, &verdict, err));
    if (verdict.collector) {
        TRY(worker_run(check_owner, verdict.cluster_id.text, err));
        TRY(worker_run(list_indexes, &names, err));
        TRY(survey(&names, &verdict, err));
    }
    sentences_update(&sentences, &verdict);
    if (!verdict.collector)
        return 0;
    for (size_t i = 0; i < names.count; i++)
        if (sentence_is_due(&sentences, names.items[i]))
            list_add(&due, names.items[i]);
    TRY(worker_run(delete_indexes, &due, err));
    TRY(worker_run(contexts_collect, NULL, err));

    AUTO(marking_done) struct marking marking = {0};
    int result = worker_run(collect_chunks, &marking, err);
    alarms_update(&marking.damaged);
    return result;
}

void collect_for_ever(void *argument UNUSED)
{
    for (bool was_failing = false;;
         fiber_sleep(MAX(setting_milliseconds(SETTING_COLLECT_AFTER) / 2, MIN_PERIOD))) {
        struct error err;
        bool failing = collect(&err) < 0;

        if (failing && !was_failing)
            log_warning("collect garbage: %s", err.message);
        was_failing = failing;
    }
}
