#include "services/snapshots/store/inventory.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/chunks/index.h"

/* A cache of the indexes that object storage is known to have. It is cleared periodically. */
static struct map known_stored;
static int64_t known_stored_expiry;

static void mark_used(struct inventory *inventory, const char *snapshot_id)
{
    if (text_is_name(snapshot_id))
        map_put(&inventory->used, snapshot_id, inventory);
}

static void add_vm(struct inventory *inventory, const char *vm_id)
{
    AUTO_FREE char *source_id_path = store_path(STORE_VMS, vm_id, VM_SOURCE_ID);
    AUTO_FREE char *record_path = store_path(STORE_VMS, vm_id, VM_RECORD);
    AUTO_FREE char *source_id = file_read_line(source_id_path);
    AUTO_RECORD const struct vm_record *record = NULL;
    struct error err;

    mark_used(inventory, source_id);
    if (record_load(TYPE(vm_record), record_path, &record, &err) == 0) {
        mark_used(inventory, record->snapshot_id);
        mark_used(inventory, record->latest_id);
    }
}

/*
 * After one failure this stops asking, so that an outage costs one timeout, not one per snapshot.
 */
static bool is_stored(struct inventory *inventory, const char *name)
{
    struct error err;
    bool exists = false;

    if (map_get(&known_stored, name))
        return true;
    if (!inventory->storage_unreachable && index_exists(name, &exists, &err) < 0)
        inventory->storage_unreachable = true;
    if (exists)
        map_put(&known_stored, name, &known_stored);
    return exists;
}

static void add_snapshot(struct inventory *inventory, const char *id)
{
    struct local_snapshot *local = NEW(struct local_snapshot);
    AUTO_FREE char *owner = store_path(STORE_SNAPSHOTS, id, FILE_OWNER);
    AUTO_RECORD const struct manifest *manifest = NULL;
    struct error err;

    *local = (struct local_snapshot){.id = id_copy(id), .name = index_name(id)};
    map_put(&inventory->snapshots, id, local);
    if (store_load_manifest(id, &manifest, &err) < 0)
        return;
    local->parent_id = id_copy(manifest->parent_id);
    local->created_us = manifest->created_us;
    if (manifest->shape)
        local->shape = *manifest->shape;
    local->stored = is_stored(inventory, local->name.text);
    /*
     * An upload needs the parent. An organization's snapshot is always uploaded, and any other may
     * be uploaded while it is in use.
     */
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

    if (now_ms() >= known_stored_expiry) {
        map_done(&known_stored);
        known_stored_expiry = deadline_in(setting_milliseconds(SETTING_COLLECT_AFTER));
    }
    TRY(list_area(STORE_VMS, &vms, err));
    for (size_t i = 0; i < vms.count; i++)
        add_vm(inventory, vms.items[i]);
    TRY(list_area(STORE_SNAPSHOTS, &snapshots, err));
    for (size_t i = 0; i < snapshots.count; i++)
        add_snapshot(inventory, snapshots.items[i]);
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
