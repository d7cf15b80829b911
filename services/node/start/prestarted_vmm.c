#include "services/node/start/prestarted_vmm.h"

#include "common/storage/store.h"
#include "lib/log.h"
#include "lib/text.h"
#include "services/node/host/node.h"
#include "services/node/vm/driver.h"

static struct vm *spare;
static bool launching;

struct vm *spare_take(const char *snapshot_id)
{
    AUTO_RECORD const struct manifest *manifest = NULL;
    struct error err;

    if (!spare || spare->end || store_load_manifest(snapshot_id, &manifest, &err) < 0 ||
        !manifest->machine || !text_equal(manifest->machine->build, spare->machine->build) ||
        !text_equal(manifest->machine->accelerator, spare->machine->accelerator))
        return NULL;
    return TAKE(spare);
}

static void launch(void *argument UNUSED)
{
    AUTO_VM struct vm *vm = vm_new(NULL, &(struct shape){0}, node.machine);
    struct error err;

    release_vm(&spare);
    if (vm_make_directory(vm, &err) < 0 || vm->driver->launch_ahead(vm, &err) < 0)
        log_warning("cannot launch a VMM ahead: %s", err.message);
    else
        spare = TAKE(vm);
    launching = false;
}

void spare_replace(void)
{
    if (launching || (spare && !spare->end) || !driver_named(node.machine->runtime)->launch_ahead)
        return;
    launching = true;
    fiber_spawn(launch, NULL);
}
