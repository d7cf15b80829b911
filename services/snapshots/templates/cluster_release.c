#include "services/snapshots/templates/cluster_release.h"

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/map.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/chunks/index.h"
#include "services/snapshots/chunks/upload.h"
#include "services/snapshots/objects/objects.h"
#include "services/snapshots/store/download.h"

#define TEMPLATES_PREFIX "templates/"
#define RETRY_DELAY SECONDS(5)

struct choice {
    struct object_key key;
    const struct template_release *own, *stored;
    bool stored_is_usable; /* `stored` is set, and its snapshot is in object storage */
    bool is_final;
};

/* By object key. Entries are never removed. */
static struct map choices;

static int get_stored_release(void *argument, struct error *err)
{
    struct choice *choice = argument;
    AUTO_BUFFER struct buffer encoded = {0};

    choice->stored_is_usable = false;
    if (object_get(choice->key.text, KIB(64), &encoded, err) < 0)
        return err->code == ENOENT ? 0 : failed(err);
    TRY(record_decode(TYPE(template_release), buffer_bytes(&encoded), NULL, &choice->stored, err));
    if (index_exists(choice->stored->snapshot_id, &choice->stored_is_usable, err) < 0)
        return fail_context(err, "look for %s", choice->stored->snapshot_id);
    return 0;
}

static int put_own_release(void *argument, struct error *err)
{
    const struct choice *choice = argument;
    AUTO_BUFFER struct buffer encoded = {0};

    record_encode(&encoded, MESSAGE_OF(template_release, choice->own));
    return object_put(choice->key.text, buffer_bytes(&encoded), err);
}

/* Uploads this host's release unless one is stored. Hosts may race, so the result is read back. */
static int choose(struct choice *choice, struct error *err)
{
    AUTO_UNPIN struct cache_pin pin = {0};

    for (;;) {
        TRY(worker_run(get_stored_release, choice, err));
        if (choice->stored_is_usable)
            return 0;
        TRY(download_snapshot(&pin, choice->own->snapshot_id, err));
        TRY(upload(choice->own->snapshot_id, err));
        TRY(worker_run(put_own_release, choice, err));
    }
}

static void choose_with_retries(void *argument)
{
    struct choice *choice = argument;
    struct error err;

    while (choose(choice, &err) < 0) {
        log_error("upload the template %s: %s", choice->own->name, err.message);
        fiber_sleep(RETRY_DELAY);
    }
    choice->is_final = true;
}

const struct template_release *cluster_release_get(const struct template_release *own,
                                                   const char *recipe_version)
{
    struct object_key key;

    if (!setting_given(SETTING_OBJECTS))
        return own;
    FORMAT(key.text, TEMPLATES_PREFIX "%s/%s", own->name,
           text_is_name(recipe_version) ? recipe_version : own->digest);

    struct choice *choice = map_get(&choices, key.text);
    if (!choice) {
        map_put(&choices, key.text, choice = NEW(struct choice));
        *choice = (struct choice){key, record_copy(MESSAGE_OF(template_release, own))};
        fiber_spawn(choose_with_retries, choice);
    }
    return choice->is_final ? choice->stored : NULL;
}
