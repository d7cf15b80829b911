/* Values by string key, kept sorted: no choice of keys makes a look-up slow. */
#pragma once

#include "lib/cleanup.h"

/* Visits values from the last key down. The body may remove the value in hand, but not wait. */
#define MAP_EACH(map, value) \
    for (size_t each_ = (map)->count; each_-- > 0 && ((value) = (map)->entries[each_].content, 1);)

struct map_entry {
    char *key;
    void *content;
};

/* All zeros is empty. The map copies keys, and owns no value. */
struct map {
    struct map_entry *entries;
    size_t count;
};

void map_done(struct map *map);
void *map_get(const struct map *map, const char *key);
/* Both return the value that the key had, or NULL. */
void *map_put(struct map *map, const char *key, void *value);
void *map_remove(struct map *map, const char *key);
