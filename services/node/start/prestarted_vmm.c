#include "services/node/start/prestarted_vmm.h"

#include "common/storage/store.h"
#include "lib/log.h"
#include "lib/text.h"
#include "services/node/drivers/drivers.h"
#include "services/node/host/node.h"

static struct vm *prestarted;
static bool launching;

struct vm *prestarted_vmm_take(const char *snapshot_id)
{
    AUTO_RECORD const struct manifest *manifest = NULL;
    struct error err;

    if (!prestarted || prestarted->end || store_load_manifest(snapshot_id, &manifest, &err) < 0 ||
        !manifest->machine || !text_equal(manifest->machine->build, prestarted->machine->build) ||
        !text_equal(manifest->machine->accelerator, prestarted->machine->accelerator))
        return NULL;
    return TAKE(prestarted);
}

static void launch(void *argument UNUSED)
{
    AUTO_VM struct vm *vm = driver_new_vm(NULL, &(struct shape){0}, node.machine);
    struct error err;

    release_vm(&prestarted);
    if (vm_make_directory(vm, &err) < 0 || vm->driver->prestart(vm, &err) < 0)
        log_warning("cannot prestart a VMM: %s", err.message);
    else
        prestarted = TAKE(vm);
    launching = false;
}

void prestarted_vmm_refill(void)
{
    if (launching || (prestarted && !prestarted->end) ||
        !driver_find(node.machine->runtime)->prestart)
        return;
    launching = true;
    fiber_spawn(launch, NULL);
}
