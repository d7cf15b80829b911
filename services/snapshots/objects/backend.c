#include "services/snapshots/objects/backend.h"

#include <string.h>

#include "lib/alloc.h"

struct object *object_new(const char *key, int64_t modified_us)
{
    struct object *object = xmalloc(sizeof(*object) + strlen(key) + 1);

    object->modified_us = modified_us;
    memcpy(object->key, key, strlen(key) + 1);
    return object;
}
