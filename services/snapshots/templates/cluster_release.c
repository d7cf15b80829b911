#include "services/snapshots/templates/cluster_release.h"

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/chunks/index.h"
#include "services/snapshots/chunks/upload.h"
#include "services/snapshots/objects/objects.h"
#include "services/snapshots/store/cache.h"

#define TEMPLATES "templates/"
#define RETRY_MS SECONDS(5)

struct agreement {
    struct key key;
    const struct template_release *own, *stored;
    bool settled;
};

/* By key, for good. */
static struct map agreements;

/* Returns whether a release is stored. */
static int look_up(void *argument, struct error *err)
{
    struct agreement *agreement = argument;
    AUTO_BUFFER struct buffer encoded = {0};

    if (object_get(agreement->key.text, KIB(64), &encoded, err) < 0)
        return err->code == ENOENT ? false : failed(err);
    TRY(record_decode(TYPE(template_release), buffer_bytes(&encoded), NULL, &agreement->stored,
                      err));

    int exists = index_exists(agreement->stored->snapshot_id);
    return exists < 0 ? fail_result(err, exists, "look for %s", agreement->stored->snapshot_id)
                      : exists;
}

static int propose(void *argument, struct error *err)
{
    const struct agreement *agreement = argument;
    AUTO_BUFFER struct buffer encoded = {0};

    record_encode(&encoded, MESSAGE_OF(template_release, agreement->own));
    return object_put(agreement->key.text, buffer_bytes(&encoded), err);
}

static int agree(struct agreement *agreement, struct error *err)
{
    AUTO_HOLD struct hold hold = {0};
    int stored;

    while ((stored = worker_run(look_up, agreement, err)) == false) {
        TRY(cache_fetch(&hold, agreement->own->snapshot_id, err));
        if (upload(agreement->own->snapshot_id, err) < 0)
            return failed(err);
        TRY(worker_run(propose, agreement, err));
    }
    return stored;
}

static void settle(void *argument)
{
    struct agreement *agreement = argument;
    struct error err;

    for (; agree(agreement, &err) < 0; fiber_sleep(RETRY_MS))
        log_error("store the template %s: %s", agreement->own->name, err.message);
    agreement->settled = true;
}

const struct template_release *common_release(const struct template_release *own,
                                              const char *recipe_version)
{
    struct key key;

    if (!setting_given(SETTING_OBJECTS))
        return own;
    FORMAT(key.text, TEMPLATES "%s/%s", own->name,
           text_is_name(recipe_version) ? recipe_version : own->digest);

    struct agreement *agreement = map_get(&agreements, key.text);
    if (!agreement) {
        map_put(&agreements, key.text, agreement = NEW(struct agreement));
        *agreement = (struct agreement){key, record_copy(MESSAGE_OF(template_release, own))};
        fiber_spawn(settle, agreement);
    }
    return agreement->settled ? agreement->stored : NULL;
}
