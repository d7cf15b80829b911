/* A map from strings to pointers. It is a sorted array, so no choice of keys can slow lookups. */
#pragma once

#include "lib/cleanup.h"

/* Visits the values in descending key order. The body may remove the current one, but not wait. */
#define MAP_EACH(map, value) \
    for (size_t each_ = (map)->count; each_-- > 0 && ((value) = (map)->entries[each_].content, 1);)

struct map_entry {
    char *key;
    void *content;
};

/* A zeroed map is empty. The map copies its keys, and does not own its values. */
struct map {
    struct map_entry *entries;
    size_t count;
};

void map_done(struct map *map);
/* Returns the key's value, or NULL. */
void *map_get(const struct map *map, const char *key);
/* Both return the key's previous value, or NULL. */
void *map_put(struct map *map, const char *key, void *value);
void *map_remove(struct map *map, const char *key);
