#include "services/snapshots/integrity/damage.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "services/snapshots/objects/objects.h"

int damage_report(const char *key, struct error *err)
{
    AUTO_FREE char *report = xasprintf(DAMAGE_REPORTS "%s", key);

    if (object_written_us(report, err) >= 0)
        return 0;
    log_warning("%s is corrupt or missing in object storage", key);
    return object_put(report, (struct bytes){"", 0}, err);
}

int damage_withdraw(const char *key, struct error *err)
{
    AUTO_FREE char *report = xasprintf(DAMAGE_REPORTS "%s", key);

    return object_delete(report, err);
}

int damage_list(struct map *keys, struct error *err)
{
    AUTO_OWNING_LIST struct list reports = {0};

    TRY(objects_list(DAMAGE_REPORTS, &reports, err));
    for (size_t i = 0; i < reports.count; i++)
        map_put(keys, ((struct object *)reports.items[i])->key + strlen(DAMAGE_REPORTS), keys);
    return 0;
}
