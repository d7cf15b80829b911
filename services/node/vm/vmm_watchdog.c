#include "services/node/vm/vmm_watchdog.h"

#include "lib/log.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/node/host/lease.h"
#include "services/node/vm/vm.h"

/* It takes several misses in a row, so that a stall in this service does not get a VM killed. */
#define MAX_MISSED_PINGS 3

/* Returns whether a ping failed for a reason that is not the VMM's fault. */
static bool is_local_failure(struct vm *vm, int result)
{
    return result == -EMFILE || result == -ENFILE || result == -ENOMEM || result == -ECANCELED ||
           lease_check(&(struct error){0}) < 0 || vm_storage_wait(vm);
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
        misses = result < 0 && !is_local_failure(vm, result) ? misses + 1 : 0;
    }
    FORMAT(cause, "hung, and was killed after %s without an answer",
           setting_text(SETTING_HANG_TIMEOUT));
    while (keeper_request(
               (struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_kill, vm->id.text, cause)},
               &err) < 0 &&
           !vm->end && fiber_sleep(interval) == 0)
        log_warning("kill %s, which hangs: %s", vm->id.text, err.message);
}
