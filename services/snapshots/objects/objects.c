#include "services/snapshots/objects/objects.h"

#include <string.h>

#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/objects/directory.h"
#include "services/snapshots/objects/s3/bucket.h"

static const struct object_backend *backend;

int objects_open(struct error *err)
{
    const char *location = setting_text(SETTING_OBJECTS);

    backend = text_after(location, S3_SCHEME) ? &s3_backend : &directory_backend;
    return backend->open(location, err);
}

int object_put(const char *key, struct bytes value, struct error *err)
{
    return backend->put(key, value, err);
}

int object_get(const char *key, size_t limit, struct buffer *value, struct error *err)
{
    return backend->get(key, limit, value, err);
}

int object_stat(const char *key, int64_t *modified_us, struct error *err)
{
    return backend->stat(key, modified_us, err);
}

int object_delete(const char *key, struct error *err)
{
    return backend->remove(key, err);
}

int objects_list(const char *prefix, struct list *objects, struct error *err)
{
    return backend->list(prefix, objects, err);
}

static int by_key(const void *left, const void *right)
{
    return strcmp((*(struct object *const *)left)->key, (*(struct object *const *)right)->key);
}

void objects_sort(struct list *objects)
{
    if (objects->count > 0)
        qsort(objects->items, objects->count, sizeof(*objects->items), by_key);
}

int objects_delete_older(const char *prefix, int64_t before_us, struct error *err)
{
    AUTO_OWNING_LIST struct list objects = {0};

    TRY(objects_list(prefix, &objects, err));
    for (size_t i = 0; i < objects.count; i++) {
        const struct object *object = objects.items[i];

        if (object->modified_us < before_us)
            TRY(object_delete(object->key, err));
    }
    return 0;
}
