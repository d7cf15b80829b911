#include "services/node/vm/throttle.h"

#include <sys/param.h>

#include "lib/service/settings.h"

#define SLOW_WRITE_RATE MIB(64)

int64_t throttle_write_rate(enum throttle throttle)
{
    int64_t rate = setting_text(SETTING_DISK_BANDWIDTH) ? setting_bytes(SETTING_DISK_BANDWIDTH) : 0;

    return throttle == THROTTLE_NONE ? rate : MIN(rate ?: SLOW_WRITE_RATE, SLOW_WRITE_RATE);
}
