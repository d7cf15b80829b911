#include "services/node/adopt.h"

#include "lib/file.h"
#include "lib/log.h"
#include "lib/text.h"
#include "schemas/store.h"
#include "services/node/lease.h"
#include "services/node/salvage.h"
#include "services/node/sandbox.h"

static bool load_record(const char *vm_id, const struct vm_record **record)
{
    AUTO_FREE char *path = store_path(STORE_VMS, vm_id, VM_RECORD);
    struct error err;

    return record_load(TYPE(vm_record), path, record, &err) == 0;
}

static bool is_superseded(const struct vm_record *record)
{
    return record->tenure && !text_equal(record->tenure, lease_tenure());
}

static void adopt(const char *vm_id, const struct vm_record *record)
{
    struct vm *vm = vm_new(vm_id, record->spec->shape, record->machine);

    vm->snapshot_id = id_copy(record->snapshot_id);
    vm->latest_id = id_copy(record->latest_id);
    vm_watch(vm);
    sandbox_adopt(vm, record);
    log_info("adopted %s for %s", vm_id, record->spec->sandbox_id);
}

int adopt_vms(const char *const *kept_vm_ids, struct error *err)
{
    AUTO_FREE char *directory = store_path(STORE_VMS, NULL, NULL);
    AUTO_OWNING_LIST struct list names = {0};
    AUTO_RECORD const struct vm_record *record = NULL;
    AUTO_LIST struct list serving = {0};
    AUTO(map_done) struct map kept = {0};

    TRY(directory_make(directory, 0700, err));
    TRY(directory_list(directory, &names, err));
    for (const char *const *id = kept_vm_ids; *id; id++)
        map_put(&kept, *id, &kept);
    for (size_t i = 0; i < names.count; i++) {
        bool lives = map_remove(&kept, names.items[i]),
             served = load_record(names.items[i], &record);

        if (served && is_superseded(record))
            salvage_start(names.items[i], record);
        else if (served && lives)
            list_add(&serving, names.items[i]);
        else
            vm_destroy_stray(names.items[i]);
    }
    for (size_t i = 0; i < kept.count; i++)
        vm_destroy_stray(kept.entries[i].key);

    /* Only now, so that a VM which a rollback was replacing does not run beside its successor. */
    for (size_t i = 0; i < serving.count; i++) {
        if (load_record(serving.items[i], &record) && !sandbox_find(record->spec->sandbox_id))
            adopt(serving.items[i], record);
        else
            vm_destroy_stray(serving.items[i]);
    }
    return 0;
}
