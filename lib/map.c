#include "lib/map.h"

#include <stdbool.h>
#include <string.h>

#include "lib/alloc.h"

/*
 * Returns whether the key exists. Sets `*index` to its position, or to where it would be inserted.
 */
static bool find_index(const struct map *map, const char *key, size_t *index)
{
    size_t low = 0, high = map->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(map->entries[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < map->count && strcmp(map->entries[low].key, key) == 0;
}

void map_done(struct map *map)
{
    for (size_t i = 0; i < map->count; i++)
        free(map->entries[i].key);
    free(map->entries);
    *map = (struct map){0};
}

void *map_get(const struct map *map, const char *key)
{
    size_t index;

    return find_index(map, key, &index) ? map->entries[index].content : NULL;
}

void *map_put(struct map *map, const char *key, void *value)
{
    size_t index;

    if (!find_index(map, key, &index)) {
        map->entries = xreallocarray(map->entries, map->count + 1, sizeof(*map->entries));
        memmove(map->entries + index + 1, map->entries + index,
                (map->count++ - index) * sizeof(*map->entries));
        map->entries[index] = (struct map_entry){.key = xstrdup(key)};
    }

    void *old = map->entries[index].content;
    map->entries[index].content = value;
    return old;
}

void *map_remove(struct map *map, const char *key)
{
    size_t index;

    if (!find_index(map, key, &index))
        return NULL;

    struct map_entry removed = map->entries[index];
    memmove(map->entries + index, map->entries + index + 1,
            (--map->count - index) * sizeof(*map->entries));
    free(removed.key);
    return removed.content;
}
