#include "services/pool/demand.h"

#include <sys/param.h>

#include "common/shape.h"
#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/map.h"
#include "lib/service/settings.h"

/* For each kind, a map from the id of each VM to when it was claimed. */
static struct map kinds;

void demand_note(const struct stock *pool, const char *vm_id)
{
    struct vm_kind kind = vm_kind_of(pool->source, pool->shape);
    struct map *claims = map_get(&kinds, kind.text);

    if (!claims)
        map_put(&kinds, kind.text, claims = NEW(struct map));
    if (map_get(claims, vm_id))
        return;

    int64_t *time = NEW(int64_t);
    *time = now_ms();
    map_put(claims, vm_id, time);
}

int64_t demand_size(const struct stock *pool)
{
    const struct map *claims = map_get(&kinds, vm_kind_of(pool->source, pool->shape).text);

    return MAX(pool->count, MIN(claims ? (int64_t)claims->count : 0, pool->most));
}

void demand_expire(void)
{
    int64_t oldest = now_ms() - setting_milliseconds(SETTING_POOL_WINDOW);

    for (size_t k = kinds.count; k-- > 0;) {
        struct map *claims = kinds.entries[k].content;

        for (size_t i = claims->count; i-- > 0;)
            if (*(int64_t *)claims->entries[i].content < oldest)
                free(map_remove(claims, claims->entries[i].key));
        if (claims->count == 0) {
            map_done(claims);
            free(map_remove(&kinds, kinds.entries[k].key));
        }
    }
}
