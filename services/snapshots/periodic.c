#include "services/snapshots/periodic.h"

#include <sys/param.h>

#include "lib/async/fiber.h"
#include "lib/log.h"

void run_periodically(const char *description, int (*task)(struct error *err), int64_t interval_ms)
{
    bool was_failing = false;

    for (;;) {
        struct error err;
        bool failing = task(&err) < 0;

        if (failing && !was_failing)
            log_warning("%s: %s", description, err.message);
        was_failing = failing;
        fiber_sleep(MAX(interval_ms, MIN_TASK_INTERVAL_MS));
    }
}
