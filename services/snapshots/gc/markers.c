#include "services/snapshots/gc/markers.h"

#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/objects/objects.h"

#define UPLOADS "uploads/"
#define SWEEPS "sweeps/"

/* A sweep is short, since uploads wait. Older notices than these are of nodes that have died. */
#define SWEEP_LENGTH SECONDS(2)
#define SWEEP_ABANDONED_US (MINUTES(2) * 1000)
#define UPLOAD_ABANDONED_US (MINUTES(6 * 60) * 1000)
#define POLL_MS 20

/* This node's notices. */
static struct {
    pthread_mutex_t lock;
    struct map standing; /* by key */
    bool has_strays;     /* perhaps */
} own = {PTHREAD_MUTEX_INITIALIZER, .has_strays = true};

static struct key own_key(const char *kind, const char *name)
{
    struct key key;

    FORMAT(key.text, "%s%s/%s", kind, setting_text(SETTING_NODE_ID), name);
    return key;
}

static int withdraw_strays(struct error *err)
{
    AUTO_OWNING_LIST struct list found = {0};

    TRY(objects_list(own_key(UPLOADS, "").text, &found, err));
    TRY(objects_list(own_key(SWEEPS, "").text, &found, err));
    for (size_t i = 0; i < found.count; i++) {
        const struct object *notice = found.items[i];

        if (!map_get(&own.standing, notice->key))
            TRY(object_delete(notice->key, err));
    }
    return 0;
}

int notices_tidy(void *argument UNUSED, struct error *err)
{
    pthread_mutex_lock(&own.lock);
    int result = own.has_strays ? withdraw_strays(err) : 0;
    own.has_strays = result < 0;
    pthread_mutex_unlock(&own.lock);
    return result;
}

static int post(struct notice *notice, struct key key, const char *text, struct error *err)
{
    notice->key = key;
    pthread_mutex_lock(&own.lock);
    map_put(&own.standing, key.text, notice);
    pthread_mutex_unlock(&own.lock);
    TRY(object_put(key.text, (struct bytes){text, strlen(text)}, err));
    notice->posted_us = object_written_us(key.text, err);
    return notice->posted_us < 0 ? failed(err) : 0;
}

void notice_withdraw(struct notice *notice)
{
    struct error err;

    if (!*notice->key.text)
        return;

    bool stays = object_delete(notice->key.text, &err) < 0;
    pthread_mutex_lock(&own.lock);
    map_remove(&own.standing, notice->key.text);
    own.has_strays |= stays;
    pthread_mutex_unlock(&own.lock);
}

int notice_upload(struct notice *notice, const char *name, const char *parent_name,
                  struct error *err)
{
    TRY(post(notice, own_key(UPLOADS, name), parent_name, err));

    /* A sweep that begins from now on sees the notice, so only these need be waited for. */
    AUTO_OWNING_LIST struct list sweeps = {0};
    int64_t began_us = now_us();
    TRY(objects_list(SWEEPS, &sweeps, err));
    for (size_t i = 0; i < sweeps.count; i++) {
        const struct object *sweep = sweeps.items[i];

        while (notice->posted_us + now_us() - began_us < sweep->written_us + SWEEP_ABANDONED_US) {
            int64_t written_us = object_written_us(sweep->key, err);

            if (written_us < 0 && written_us != -ENOENT)
                return failed(err);
            if (written_us != sweep->written_us)
                break;
            fiber_sleep(POLL_MS);
        }
    }
    return 0;
}

int notice_confirm(const struct notice *notice, struct error *err)
{
    if (object_written_us(notice->key.text, err) >= 0)
        return 0;
    return err->code == ENOENT ? fail(err, ETIMEDOUT, "the upload took too long") : failed(err);
}

int sweep_begin(struct sweep *sweep, struct error *err)
{
    AUTO_OWNING_LIST struct list uploads = {0};

    sweep->lapses = deadline_in(SWEEP_ABANDONED_US / 1000 / 2);
    TRY(post(&sweep->notice, own_key(SWEEPS, "sweep"), "", err));
    sweep->spare_from_us = sweep->notice.posted_us;
    TRY(objects_list(UPLOADS, &uploads, err));
    for (size_t i = 0; i < uploads.count; i++) {
        const struct object *upload = uploads.items[i];
        AUTO_BUFFER struct buffer parent_name = {0};

        if (upload->written_us < sweep->notice.posted_us - UPLOAD_ABANDONED_US) {
            TRY(object_delete(upload->key, err));
            continue;
        }
        if (object_get(upload->key, sizeof(struct id), &parent_name, err) < 0 &&
            err->code != ENOENT)
            return failed(err);
        map_put(&sweep->spared_names, parent_name.data ?: "", sweep);
        map_put(&sweep->spared_names, basename(upload->key), sweep);
        sweep->spare_from_us = MIN(sweep->spare_from_us, upload->written_us);
    }
    return 0;
}

bool sweep_may_go_on(struct sweep *sweep)
{
    sweep->ends = sweep->ends ?: deadline_in(SWEEP_LENGTH);
    return now_ms() < MIN(sweep->ends, sweep->lapses);
}

void sweep_end(struct sweep *sweep)
{
    notice_withdraw(&sweep->notice);
    map_done(&sweep->spared_names);
}
