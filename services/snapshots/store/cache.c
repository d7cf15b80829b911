#include "services/snapshots/store/cache.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/clock.h"
#include "lib/text.h"
#include "services/snapshots/chunks/unpack.h"
#include "services/snapshots/templates/announce.h"

struct use {
    size_t holds;
    int64_t released;
};

struct addition {
    const char *snapshot_id;
    subvolume_filler *fill;
    const void *argument;
};

struct download {
    const char *snapshot_id, *relative_id;
    const struct snapshot_index *index;
};

static struct map uses, changing;

bool cache_hold(struct hold *hold, const char *snapshot_id)
{
    struct use *use = map_get(&uses, snapshot_id);

    if (!use)
        map_put(&uses, snapshot_id, use = NEW(struct use));
    use->holds++;
    cache_release(hold);
    hold->snapshot_id = id_copy(snapshot_id);

    AUTO_TURN struct turn turn = turn_take(&changing, snapshot_id);
    return store_has_snapshot(snapshot_id);
}

void cache_release(struct hold *hold)
{
    const char *id = hold->snapshot_id.text;
    struct use *use = map_get(&uses, id);

    if (!use)
        return;
    use->released = now_ms();
    if (--use->holds == 0 && !store_has_snapshot(id))
        free(map_remove(&uses, id));
    *hold = (struct hold){0};
}

int64_t cache_last_use(const char *snapshot_id)
{
    const struct use *use = map_get(&uses, snapshot_id);

    return !use ? 0 : use->holds > 0 ? NO_DEADLINE : use->released;
}

static int add(void *argument, struct error *err)
{
    const struct addition *addition = argument;

    return subvolume_make(addition->snapshot_id, addition->fill, addition->argument, err);
}

int cache_add(const char *snapshot_id, subvolume_filler *fill, const void *argument,
              struct error *err)
{
    AUTO_TURN struct turn turn = turn_take(&changing, snapshot_id);

    return worker_run(add, &(struct addition){snapshot_id, fill, argument}, err);
}

static int remove_job(void *snapshot_id, struct error *err)
{
    return subvolume_remove(snapshot_id, err);
}

int cache_remove(const char *snapshot_id, int64_t unused_since, struct error *err)
{
    AUTO_TURN struct turn turn = turn_take(&changing, snapshot_id);

    if (cache_last_use(snapshot_id) >= unused_since)
        return 0;
    free(map_remove(&uses, snapshot_id));
    return worker_run(remove_job, turn.name.text, err);
}

static int get_index(void *argument, struct error *err)
{
    struct download *download = argument;
    int result = index_get(download->snapshot_id, &download->index, err);

    return result == -ENOENT ? fail(err, EIO, "it is neither on this node nor in object storage")
                             : result;
}

static int fill_from_chunks(const char *directory, const void *argument, struct error *err)
{
    const struct download *download = argument;

    return unpack(download->index, download->relative_id, directory, err);
}

static int download(const char *snapshot_id, struct error *err)
{
    struct download download = {snapshot_id};
    int result = worker_run(get_index, &download, err);
    AUTO_RECORD const struct snapshot_index *index = download.index;
    AUTO_HOLD struct hold relative = {0};

    TRY(result);
    for (const char *const *name = index->kin; *name && !download.relative_id; name++)
        if (cache_hold(&relative, index_snapshot_id(*name).text) &&
            text_equal(index_name(relative.snapshot_id.text).text, *name))
            download.relative_id = relative.snapshot_id.text;
    return cache_add(snapshot_id, fill_from_chunks, &download, err);
}

int cache_fetch(struct hold *hold, const char *snapshot_id, struct error *err)
{
    if (cache_hold(hold, snapshot_id))
        return 0;

    int result = templates_offer(snapshot_id) ? templates_import(snapshot_id, err)
                                              : download(snapshot_id, err);
    return result < 0 ? fail_context(err, "fetch %s", snapshot_id) : 0;
}
