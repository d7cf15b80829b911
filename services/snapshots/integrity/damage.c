#include "services/snapshots/integrity/damage.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "services/snapshots/objects/objects.h"

int damage_report(const char *key, struct error *err)
{
    AUTO_FREE char *report = xasprintf(DAMAGE_PREFIX "%s", key);
    int64_t modified_us;

    if (object_stat(report, &modified_us, err) == 0)
        return 0;
    log_warning("%s is corrupt or missing in object storage", key);
    return object_put(report, (struct bytes){"", 0}, err);
}

int damage_clear(const char *key, struct error *err)
{
    AUTO_FREE char *report = xasprintf(DAMAGE_PREFIX "%s", key);

    return object_delete(report, err);
}

int damage_list(struct map *keys, struct error *err)
{
    AUTO_OWNING_LIST struct list reports = {0};

    TRY(objects_list(DAMAGE_PREFIX, &reports, err));
    for (size_t i = 0; i < reports.count; i++)
        map_put(keys, ((struct object *)reports.items[i])->key + strlen(DAMAGE_PREFIX), keys);
    return 0;
}
