#include "services/pool/demand.h"

#include <sys/param.h>

#include "common/shape.h"
#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/map.h"
#include "lib/service/settings.h"

/* For each kind of VM, a map from the id of each claimed VM to the time of its claim. */
static struct map claims_by_kind;

void demand_record_claim(const struct stock *pool, const char *vm_id)
{
    struct vm_kind kind = vm_kind_of(pool->source, pool->shape);
    struct map *claims = map_get(&claims_by_kind, kind.text);

    if (!claims) {
        claims = NEW(struct map);
        map_put(&claims_by_kind, kind.text, claims);
    }
    if (map_get(claims, vm_id))
        return;

    int64_t *claimed_at = NEW(int64_t);
    *claimed_at = now_ms();
    map_put(claims, vm_id, claimed_at);
}

int64_t demand_pool_size(const struct stock *pool)
{
    const struct map *claims = map_get(&claims_by_kind, vm_kind_of(pool->source, pool->shape).text);
    int64_t recent = claims ? (int64_t)claims->count : 0;

    return MAX(pool->count, MIN(recent, pool->most));
}

void demand_expire(void)
{
    int64_t oldest = now_ms() - setting_milliseconds(SETTING_POOL_WINDOW);

    for (size_t kind = claims_by_kind.count; kind-- > 0;) {
        struct map *claims = claims_by_kind.entries[kind].content;

        for (size_t i = claims->count; i-- > 0;)
            if (*(int64_t *)claims->entries[i].content < oldest)
                free(map_remove(claims, claims->entries[i].key));
        if (claims->count == 0) {
            map_done(claims);
            free(map_remove(&claims_by_kind, claims_by_kind.entries[kind].key));
        }
    }
}
