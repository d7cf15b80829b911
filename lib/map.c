#include "lib/map.h"

#include <stdbool.h>
#include <string.h>

#include "lib/alloc.h"

/* Whether the key is there; `place` is its index, or the one that it would get. */
static bool locate(const struct map *map, const char *key, size_t *place)
{
    size_t low = 0, high = map->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(map->entries[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *place = low;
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
    size_t place;

    return locate(map, key, &place) ? map->entries[place].content : NULL;
}

void *map_put(struct map *map, const char *key, void *value)
{
    size_t place;

    if (!locate(map, key, &place)) {
        map->entries = xreallocarray(map->entries, map->count + 1, sizeof(*map->entries));
        memmove(map->entries + place + 1, map->entries + place,
                (map->count++ - place) * sizeof(*map->entries));
        map->entries[place] = (struct map_entry){.key = xstrdup(key)};
    }

    void *old = map->entries[place].content;
    map->entries[place].content = value;
    return old;
}

void *map_remove(struct map *map, const char *key)
{
    size_t place;

    if (!locate(map, key, &place))
        return NULL;

    struct map_entry removed = map->entries[place];
    memmove(map->entries + place, map->entries + place + 1,
            (--map->count - place) * sizeof(*map->entries));
    free(removed.key);
    return removed.content;
}
