#include "services/node/vm/vmm_watchdog.h"

#include "lib/log.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/node/host/lease.h"
#include "services/node/vm/driver.h"

/* Several in a row, so that a stall of this service itself condemns no VM. */
#define MAX_MISSED_PINGS 3

static bool is_local_failure(int result)
{
    return result == -EMFILE || result == -ENFILE || result == -ENOMEM || result == -ECANCELED ||
           lease_check(&(struct error){0}) < 0;
}

void vmm_watchdog_loop(void *argument)
{
    struct vm *vm = argument;
    int64_t interval = setting_milliseconds(SETTING_HANG_TIMEOUT) / MAX_MISSED_PINGS;
    struct error err;
    char cause[96];

    for (int misses = 0; misses < MAX_MISSED_PINGS;) {
        if (fiber_sleep(misses ? 0 : interval) < 0)
            return;

        int result = vm->prestarted ? 0 : vm->driver->ping(vm, interval, &err);
        misses = result < 0 && !is_local_failure(result) ? misses + 1 : 0;
    }
    FORMAT(cause, "hung, and was killed after %s without an answer",
           setting_text(SETTING_HANG_TIMEOUT));
    while (keeper_request(
               (struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_kill, vm->id.text, cause)},
               &err) < 0 &&
           !vm->end && fiber_sleep(interval) == 0)
        log_warning("kill %s, which hangs: %s", vm->id.text, err.message);
}
