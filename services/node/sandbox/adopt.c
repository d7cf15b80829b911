#include "services/node/sandbox/adopt.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include "services/node/drivers/drivers.h"
#include "services/node/host/lease.h"
#include "services/node/sandbox/actor.h"
#include "services/node/sandbox/vm_record.h"
#include "services/node/snapshot/salvage.h"
#include "services/node/vm/vmm.h"

static bool is_from_earlier_tenure(const struct vm_record *record)
{
    return record->tenure && !text_equal(record->tenure, lease_tenure());
}

/* A VM that has a record, which means that it has served a sandbox. */
struct found_vm {
    const char *vm_id;
    const struct vm_record *record;
    bool is_running;
};

static void adopt(const struct found_vm *candidate)
{
    const struct vm_record *record = candidate->record;
    struct vm *vm = driver_new_vm(candidate->vm_id, record->spec->shape, record->machine);

    vm->snapshot_id = id_copy(record->snapshot_id);
    vm->latest_id = id_copy(record->latest_id);
    if (candidate->is_running)
        vm_watch(vm);
    else
        vm_set_ended_with_keeper(vm);
    sandbox_adopt(vm, record);
    log_info("adopted %s for %s", candidate->vm_id, record->spec->sandbox_id);
}

static void discard_vm(struct found_vm *candidate)
{
    vm_destroy_by_id(candidate->vm_id);
    record_free(candidate->record);
    free(candidate);
}

/*
 * A sandbox has two VMs with records if a rollback was interrupted before it destroyed the old one.
 */
static void keep_newest(struct map *by_sandbox, struct found_vm found)
{
    const struct sandbox_spec *spec = found.record->spec;
    struct found_vm *other = map_get(by_sandbox, spec->sandbox_id);
    struct found_vm *candidate = NEW(struct found_vm);

    *candidate = found;
    if (other && other->record->spec->revision > spec->revision) {
        discard_vm(candidate);
        return;
    }
    map_put(by_sandbox, spec->sandbox_id, candidate);
    if (other)
        discard_vm(other);
}

int adopt_vms(const char *const *keeper_vm_ids, struct error *err)
{
    AUTO_FREE char *directory = store_path(STORE_VMS, NULL, NULL);
    AUTO_OWNING_LIST struct list names = {0};
    AUTO(map_done) struct map keeper_vms = {0};
    AUTO(map_done) struct map by_sandbox = {0};
    struct found_vm *candidate;

    TRY(directory_make(directory, 0700, err));
    TRY(directory_list(directory, &names, err));
    for (const char *const *id = keeper_vm_ids; *id; id++)
        map_put(&keeper_vms, *id, &keeper_vms);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_RECORD const struct vm_record *record = NULL;
        const char *vm_id = names.items[i];
        bool is_running = map_remove(&keeper_vms, vm_id);

        TRY(vm_record_load(vm_id, &record, err));
        if (!record)
            vm_destroy_by_id(vm_id);
        else if (is_from_earlier_tenure(record))
            salvage_in_background(vm_id, record);
        else
            keep_newest(&by_sandbox, (struct found_vm){vm_id, TAKE(record), is_running});
    }
    for (size_t i = 0; i < keeper_vms.count; i++)
        vm_destroy_by_id(keeper_vms.entries[i].key);

    /* Adopt last, so that a VM which a rollback replaced never runs beside its successor. */
    MAP_EACH (&by_sandbox, candidate) {
        adopt(candidate);
        record_free(candidate->record);
        free(candidate);
    }
    return 0;
}
