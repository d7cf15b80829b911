#include "services/node/vm/driver.h"

#include <sys/param.h>

#include "lib/service/settings.h"
#include "lib/text.h"

const struct driver *driver_find(const char *runtime)
{
    static const struct driver *const drivers[] = {&firecracker_driver, &qemu_driver};

    for (size_t i = 0; i < COUNT(drivers); i++)
        if (text_equal(drivers[i]->runtime, runtime))
            return drivers[i];
    return NULL;
}

int64_t throttle_write_rate(enum throttle throttle)
{
    int64_t rate = setting_text(SETTING_DISK_BANDWIDTH) ? setting_bytes(SETTING_DISK_BANDWIDTH) : 0;

    return throttle == THROTTLE_NONE ? rate : MIN(rate ?: SLOW_WRITE_RATE, SLOW_WRITE_RATE);
}
