#include "services/snapshots/store/inventory.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/chunks/index.h"

/* Indexes that object storage has been seen to hold, which are asked after again now and then. */
static struct map known_stored;
static int64_t known_until;

static void mark_used(struct inventory *inventory, const char *snapshot_id)
{
    if (text_is_name(snapshot_id))
        map_put(&inventory->used, snapshot_id, inventory);
}

static void note_vm(struct inventory *inventory, const char *vm_id)
{
    AUTO_FREE char *origin_path = store_path(STORE_VMS, vm_id, VM_SOURCE_ID);
    AUTO_FREE char *record_path = store_path(STORE_VMS, vm_id, VM_RECORD);
    AUTO_FREE char *origin = file_read_line(origin_path);
    AUTO_RECORD const struct vm_record *record = NULL;
    struct error err;

    mark_used(inventory, origin);
    if (record_load(TYPE(vm_record), record_path, &record, &err) == 0) {
        mark_used(inventory, record->snapshot_id);
        mark_used(inventory, record->latest_id);
    }
}

/* Storage that is away costs one wait, and not one for each snapshot. */
static bool is_stored(struct inventory *inventory, const char *name)
{
    if (map_get(&known_stored, name))
        return true;

    int found = inventory->storage_is_away ? false : index_exists(name);
    inventory->storage_is_away |= found < 0;
    if (found > 0)
        map_put(&known_stored, name, &known_stored);
    return found > 0;
}

static void note_snapshot(struct inventory *inventory, const char *id)
{
    struct local_snapshot *local = NEW(struct local_snapshot);
    AUTO_FREE char *owner = store_path(STORE_SNAPSHOTS, id, FILE_OWNER);
    AUTO_RECORD const struct manifest *manifest = NULL;
    struct error err;

    *local = (struct local_snapshot){id_copy(id), index_name(id)};

    map_put(&inventory->snapshots, id, local);
    if (store_load_manifest(id, &manifest, &err) < 0)
        return;
    local->parent_id = id_copy(manifest->parent_id);
    local->created_us = manifest->created_us;
    if (manifest->shape)
        local->shape = *manifest->shape;
    local->stored = is_stored(inventory, local->name.text);
    if (file_exists(owner) ? !local->stored : map_get(&inventory->used, id) != NULL)
        mark_used(inventory, manifest->parent_id);
}

static int list_area(const char *area, struct list *ids, struct error *err)
{
    AUTO_FREE char *directory = store_path(area, NULL, NULL);
    AUTO_OWNING_LIST struct list names = {0};

    TRY(directory_list(directory, &names, err));
    for (size_t i = 0; i < names.count; i++)
        if (text_is_name(names.items[i]))
            list_add(ids, TAKE(names.items[i]));
    return 0;
}

int inventory_take(void *argument, struct error *err)
{
    struct inventory *inventory = argument;
    AUTO_OWNING_LIST struct list snapshots = {0};
    AUTO_OWNING_LIST struct list vms = {0};

    if (now_ms() >= known_until) {
        map_done(&known_stored);
        known_until = deadline_in(setting_milliseconds(SETTING_COLLECT_AFTER));
    }
    TRY(list_area(STORE_VMS, &vms, err));
    for (size_t i = 0; i < vms.count; i++)
        note_vm(inventory, vms.items[i]);
    TRY(list_area(STORE_SNAPSHOTS, &snapshots, err));
    for (size_t i = 0; i < snapshots.count; i++)
        note_snapshot(inventory, snapshots.items[i]);
    return list_area(STORE_INCOMING, &inventory->incoming, err);
}

void inventory_done(struct inventory *inventory)
{
    struct local_snapshot *local;

    MAP_EACH (&inventory->snapshots, local)
        free(local);
    map_done(&inventory->snapshots);
    map_done(&inventory->used);
    list_done_owning(&inventory->incoming);
}
