#include "services/snapshots/gc/markers.h"

#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/objects/objects.h"

#define UPLOADS_PREFIX "uploads/"
#define SWEEPS_PREFIX "sweeps/"

/* Sweeps are short because uploads wait for them. */
#define MAX_SWEEP_DURATION SECONDS(2)
/* Markers older than these are assumed to belong to nodes that have died. */
#define SWEEP_TIMEOUT_US (MINUTES(2) * 1000)
#define UPLOAD_TIMEOUT_US (MINUTES(6 * 60) * 1000)
#define POLL_INTERVAL_MS 20

/* This node's markers. */
static struct {
    pthread_mutex_t lock;
    struct map active;   /* the set of keys that are in use */
    bool may_have_stale; /* storage may have markers of this node that are not in use */
} own = {PTHREAD_MUTEX_INITIALIZER, .may_have_stale = true};

static struct object_key own_key(const char *prefix, const char *name)
{
    struct object_key key;

    FORMAT(key.text, "%s%s/%s", prefix, setting_text(SETTING_NODE_ID), name);
    return key;
}

static int remove_stale(struct error *err)
{
    AUTO_OWNING_LIST struct list found = {0};

    TRY(objects_list(own_key(UPLOADS_PREFIX, "").text, &found, err));
    TRY(objects_list(own_key(SWEEPS_PREFIX, "").text, &found, err));
    for (size_t i = 0; i < found.count; i++) {
        const struct object *marker = found.items[i];

        if (!map_get(&own.active, marker->key))
            TRY(object_delete(marker->key, err));
    }
    return 0;
}

int markers_remove_stale(void *argument UNUSED, struct error *err)
{
    pthread_mutex_lock(&own.lock);
    int result = own.may_have_stale ? remove_stale(err) : 0;
    own.may_have_stale = result < 0;
    pthread_mutex_unlock(&own.lock);
    return result;
}

static int write_marker(struct marker *marker, struct object_key key, const char *text,
                        struct error *err)
{
    marker->key = key;
    pthread_mutex_lock(&own.lock);
    map_put(&own.active, key.text, marker);
    pthread_mutex_unlock(&own.lock);
    TRY(object_put(key.text, (struct bytes){text, strlen(text)}, err));
    return object_stat(key.text, &marker->created_us, err);
}

void marker_remove(struct marker *marker)
{
    struct error err;

    if (!*marker->key.text)
        return;

    bool left_behind = object_delete(marker->key.text, &err) < 0;
    pthread_mutex_lock(&own.lock);
    map_remove(&own.active, marker->key.text);
    own.may_have_stale |= left_behind;
    pthread_mutex_unlock(&own.lock);
}

int marker_begin_upload(struct marker *marker, const char *name, const char *parent_name,
                        struct error *err)
{
    TRY(write_marker(marker, own_key(UPLOADS_PREFIX, name), parent_name, err));

    /* A sweep that begins from now on will see the marker, so wait only for those listed here. */
    AUTO_OWNING_LIST struct list sweeps = {0};
    int64_t wait_started_us = now_us();
    TRY(objects_list(SWEEPS_PREFIX, &sweeps, err));
    for (size_t i = 0; i < sweeps.count; i++) {
        const struct object *sweep = sweeps.items[i];

        while (marker->created_us + now_us() - wait_started_us <
               sweep->modified_us + SWEEP_TIMEOUT_US) {
            int64_t modified_us;
            int result = object_stat(sweep->key, &modified_us, err);

            if (result < 0 && result != -ENOENT)
                return result;
            /* A marker with a different time belongs to a later sweep. */
            if (result == -ENOENT || modified_us != sweep->modified_us)
                break;
            fiber_sleep(POLL_INTERVAL_MS);
        }
    }
    return 0;
}

int marker_check_upload(const struct marker *marker, struct error *err)
{
    int64_t modified_us;

    if (object_stat(marker->key.text, &modified_us, err) == 0)
        return 0;
    return err->code == ENOENT ? fail(err, ETIMEDOUT, "the upload took too long") : failed(err);
}

int sweep_begin(struct sweep *sweep, struct error *err)
{
    AUTO_OWNING_LIST struct list uploads = {0};

    sweep->marker_deadline = deadline_in(SWEEP_TIMEOUT_US / 1000 / 2);
    TRY(write_marker(&sweep->marker, own_key(SWEEPS_PREFIX, "sweep"), "", err));
    sweep->protect_since_us = sweep->marker.created_us;
    TRY(objects_list(UPLOADS_PREFIX, &uploads, err));
    for (size_t i = 0; i < uploads.count; i++) {
        const struct object *upload = uploads.items[i];
        AUTO_BUFFER struct buffer parent_name = {0};

        if (upload->modified_us < sweep->marker.created_us - UPLOAD_TIMEOUT_US) {
            TRY(object_delete(upload->key, err));
            continue;
        }
        if (object_get(upload->key, sizeof(struct id), &parent_name, err) < 0 &&
            err->code != ENOENT)
            return failed(err);
        map_put(&sweep->protected_indexes, parent_name.data ?: "", sweep);
        map_put(&sweep->protected_indexes, basename(upload->key), sweep);
        sweep->protect_since_us = MIN(sweep->protect_since_us, upload->modified_us);
    }
    return 0;
}

bool sweep_has_time_left(struct sweep *sweep)
{
    if (!sweep->delete_deadline)
        sweep->delete_deadline = deadline_in(MAX_SWEEP_DURATION);
    return now_ms() < MIN(sweep->delete_deadline, sweep->marker_deadline);
}

void sweep_end(struct sweep *sweep)
{
    marker_remove(&sweep->marker);
    map_done(&sweep->protected_indexes);
}
