#include "services/snapshots/integrity/alarm.h"

#include "bus/bus.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/service/settings.h"
#include "services/snapshots/chunks/index.h"

#define REPEAT_INTERVAL MINUTES(60)

/* The now_ms() of each snapshot's next alarm, by index name. */
static struct map due_times;

static void raise_alarm(const char *name, const char *key)
{
    struct id id = index_snapshot_id(name);
    AUTO_FREE char *cause = xasprintf("%s is corrupt or missing in object storage, and no node has "
                                      "a copy; put it back from a backup",
                                      key);

    log_warning("%s cannot be restored: %s", id.text, cause);
    bus_publish((struct publication){SNAPSHOT_DAMAGED, id.text,
                                     .body = MESSAGE(capture, id.text, .error = cause)});
}

void alarms_update(const struct map *damaged)
{
    for (size_t i = due_times.count; i-- > 0;)
        if (!map_get(damaged, due_times.entries[i].key))
            free(map_remove(&due_times, id_copy(due_times.entries[i].key).text));
    for (size_t i = 0; i < damaged->count; i++) {
        const struct map_entry *entry = &damaged->entries[i];
        int64_t *due = map_get(&due_times, entry->key);

        if (!due) {
            map_put(&due_times, entry->key, due = NEW(int64_t));
            *due = deadline_in(setting_milliseconds(SETTING_COLLECT_AFTER));
        } else if (now_ms() >= *due) {
            raise_alarm(entry->key, entry->content);
            *due = deadline_in(REPEAT_INTERVAL);
        }
    }
}
