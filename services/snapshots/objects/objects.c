#include "services/snapshots/objects/objects.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/service/settings.h"
#include "lib/text.h"

static const struct object_storage *storage;

int objects_open(struct error *err)
{
    const char *place = setting_text(SETTING_OBJECTS);

    storage = text_after(place, S3_SCHEME) ? &s3_storage : &directory_storage;
    return storage->open(place, err);
}

int object_put(const char *key, struct bytes value, struct error *err)
{
    return storage->put(key, value, err);
}

int object_get(const char *key, size_t limit, struct buffer *value, struct error *err)
{
    return storage->get(key, limit, value, err);
}

int64_t object_written_us(const char *key, struct error *err)
{
    return storage->written_us(key, err);
}

int object_delete(const char *key, struct error *err)
{
    return storage->remove(key, err);
}

int objects_list(const char *prefix, struct list *objects, struct error *err)
{
    return storage->list(prefix, objects, err);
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

struct object *object_new(const char *key, int64_t written_us)
{
    struct object *object = xmalloc(sizeof(*object) + strlen(key) + 1);

    object->written_us = written_us;
    memcpy(object->key, key, strlen(key) + 1);
    return object;
}
