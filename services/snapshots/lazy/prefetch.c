#include "services/snapshots/lazy/prefetch.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/map.h"
#include "lib/text.h"
#include "services/snapshots/objects/objects.h"

#define PREFETCH_PREFIX "prefetch/"
#define MAX_RANGES 4096
#define MAX_LIST_SIZE MIB(1)
#define MAX_RECORDING_TIME MINUTES(1)
#define RETENTION_US (MINUTES(60) * 24 * 30 * 1000)

struct recording {
    struct id snapshot_id;
    struct object_key key;
    struct download *download;
    const struct prefetch_list *previous;
    struct list ranges; /* of `struct file_range` records */
    bool has_ended;
    struct condition ended;
};

static struct map recordings; /* by snapshot id */

static struct object_key key_of(const char *snapshot_id, const struct snapshot_index *index)
{
    const char *const *name = index->kin;
    struct object_key key;

    while (*name && !text_after(*name, BASE_PREFIX) && !text_after(*name, TEMPLATE_PREFIX))
        name++;
    FORMAT(key.text, PREFETCH_PREFIX "%s/%s", index->owner, *name ?: snapshot_id);
    return key;
}

static int load_previous(void *argument, struct error *err)
{
    struct recording *recording = argument;
    AUTO_BUFFER struct buffer encoded = {0};

    TRY(compressed_get(recording->key.text, MAX_LIST_SIZE, &encoded, NULL, err));
    return record_decode(TYPE(prefetch_list), buffer_bytes(&encoded), NULL, &recording->previous,
                         err);
}

static int store_recording(void *argument, struct error *err)
{
    struct recording *recording = argument;
    AUTO_BUFFER struct buffer encoded = {0};

    record_encode(&encoded, MESSAGE(prefetch_list, list_array(&recording->ranges)));
    return compressed_put(recording->key.text, buffer_bytes(&encoded), NULL, err);
}

/* A list only saves time, so a failure to use or store one is no reason to fail a start. */
static void prefetch_and_record(void *argument)
{
    AUTO_FREE struct recording *recording = argument;
    int64_t deadline = deadline_in(MAX_RECORDING_TIME);
    struct error err;

    if (worker_run(load_previous, recording, &err) == 0 &&
        download_ranges(recording->download, recording->previous->ranges, &err) < 0)
        log_warning("prefetch %s: %s", recording->snapshot_id.text, err.message);
    release_download(&recording->download);
    record_free(recording->previous);

    while (!recording->has_ended && now_ms() < deadline)
        condition_wait(&recording->ended, deadline);
    map_remove(&recordings, recording->snapshot_id.text);
    if (worker_run(store_recording, recording, &err) < 0)
        log_warning("%s", err.message);
    for (size_t i = 0; i < recording->ranges.count; i++)
        record_free(recording->ranges.items[i]);
    list_done(&recording->ranges);
}

void prefetch_start(const char *snapshot_id, struct download *download)
{
    if (map_get(&recordings, snapshot_id))
        return;

    struct recording *recording = NEW(struct recording);
    *recording = (struct recording){.snapshot_id = id_copy(snapshot_id),
                                    .key = key_of(snapshot_id, download_index(download)),
                                    .download = download_ref(download)};
    map_put(&recordings, snapshot_id, recording);
    fiber_spawn(prefetch_and_record, recording);
}

void prefetch_record(const struct snapshot_read *read)
{
    struct recording *recording = map_get(&recordings, read->snapshot_id);

    if (recording && !recording->has_ended && recording->ranges.count < MAX_RANGES)
        list_add(&recording->ranges, record_copy(MESSAGE_OF(file_range, read->range)));
}

void prefetch_end_recording(const char *snapshot_id)
{
    struct recording *recording = map_get(&recordings, snapshot_id);

    if (!recording)
        return;
    recording->has_ended = true;
    condition_broadcast(&recording->ended);
}

int prefetch_delete_expired(void *unused UNUSED, struct error *err)
{
    return objects_delete_older(PREFETCH_PREFIX, wall_us() - RETENTION_US, err);
}
