#include "services/node/drivers/drivers.h"

#include "lib/text.h"
#include "services/node/drivers/firecracker.h"
#include "services/node/drivers/qemu.h"

const struct driver *driver_find(const char *runtime)
{
    static const struct driver *const drivers[] = {&firecracker_driver, &qemu_driver};

    for (size_t i = 0; i < COUNT(drivers); i++)
        if (text_equal(drivers[i]->runtime, runtime))
            return drivers[i];
    return NULL;
}

struct vm *driver_new_vm(const char *id, const struct shape *shape, const struct machine *machine)
{
    return vm_new(id, shape, machine, driver_find(machine->runtime));
}
