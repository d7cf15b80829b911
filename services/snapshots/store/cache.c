#include "services/snapshots/store/cache.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/keyed_lock.h"
#include "lib/async/worker.h"
#include "lib/clock.h"

struct use {
    size_t pins;
    int64_t unpinned_at;
};

struct addition {
    const char *snapshot_id;
    subvolume_filler *fill;
    const void *argument;
};

static struct map uses; /* of `struct use`, by snapshot id */
/* A snapshot's lock is taken while its subvolume is created or removed. */
static struct map subvolume_locks;

bool cache_pin(struct cache_pin *pin, const char *snapshot_id)
{
    struct use *use = map_get(&uses, snapshot_id);

    if (!use)
        map_put(&uses, snapshot_id, use = NEW(struct use));
    use->pins++;
    cache_unpin(pin);
    pin->snapshot_id = id_copy(snapshot_id);

    AUTO_KEYED_UNLOCK struct keyed_lock lock = keyed_lock_acquire(&subvolume_locks, snapshot_id);
    return store_has_snapshot(snapshot_id);
}

void cache_unpin(struct cache_pin *pin)
{
    const char *id = pin->snapshot_id.text;
    struct use *use = map_get(&uses, id);

    if (!use)
        return;
    use->unpinned_at = now_ms();
    if (--use->pins == 0 && !store_has_snapshot(id))
        free(map_remove(&uses, id));
    *pin = (struct cache_pin){0};
}

int64_t cache_last_use(const char *snapshot_id)
{
    const struct use *use = map_get(&uses, snapshot_id);

    if (!use)
        return 0;
    return use->pins > 0 ? NO_DEADLINE : use->unpinned_at;
}

static int add_job(void *argument, struct error *err)
{
    const struct addition *addition = argument;

    return subvolume_create(addition->snapshot_id, addition->fill, addition->argument, err);
}

int cache_add(const char *snapshot_id, subvolume_filler *fill, const void *argument,
              struct error *err)
{
    AUTO_KEYED_UNLOCK struct keyed_lock lock = keyed_lock_acquire(&subvolume_locks, snapshot_id);

    return worker_run(add_job, &(struct addition){snapshot_id, fill, argument}, err);
}

static int remove_job(void *snapshot_id, struct error *err)
{
    return subvolume_remove(snapshot_id, err);
}

int cache_remove(const char *snapshot_id, int64_t unused_since, struct error *err)
{
    AUTO_KEYED_UNLOCK struct keyed_lock lock = keyed_lock_acquire(&subvolume_locks, snapshot_id);

    if (cache_last_use(snapshot_id) >= unused_since)
        return 0;
    free(map_remove(&uses, snapshot_id));
    return worker_run(remove_job, lock.name.text, err);
}
