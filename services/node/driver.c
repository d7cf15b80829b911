#include "services/node/driver.h"

#include "lib/text.h"

const struct driver *driver_named(const char *runtime)
{
    static const struct driver *const drivers[] = {&firecracker_driver, &qemu_driver};

    for (size_t i = 0; i < COUNT(drivers); i++)
        if (text_equal(drivers[i]->runtime, runtime))
            return drivers[i];
    return NULL;
}
