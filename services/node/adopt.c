#include "services/node/adopt.h"

#include "lib/file.h"
#include "lib/log.h"
#include "schemas/store.h"
#include "services/node/sandbox.h"

static void adopt_or_destroy(const char *vm_id)
{
    AUTO_FREE char *path = store_path(STORE_VMS, vm_id, VM_RECORD);
    AUTO_RECORD const struct vm_record *record = NULL;
    struct error err;

    if (record_load(TYPE(vm_record), path, &record, &err) < 0 ||
        sandbox_find(record->spec->sandbox_id)) {
        vm_destroy_stray(vm_id);
        return;
    }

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
    AUTO(map_done) struct map kept = {0};

    TRY(directory_make(directory, 0700, err));
    TRY(directory_list(directory, &names, err));
    for (const char *const *id = kept_vm_ids; *id; id++) {
        map_put(&kept, *id, &kept);
        adopt_or_destroy(*id);
    }
    for (size_t i = 0; i < names.count; i++)
        if (!map_get(&kept, names.items[i]))
            vm_destroy_stray(names.items[i]);
    return 0;
}
