/* The loop that the service's background tasks share. */
#pragma once

#include <stdint.h>

#include "lib/error.h"

/* No task runs more often than this, however short the settings that its interval comes from. */
#define MIN_TASK_INTERVAL_MS 100

/*
 * Runs `task` now, and then again after each pause of `interval_ms`. Of consecutive failures only
 * the first is logged, prefixed with `description`.
 */
_Noreturn void run_periodically(const char *description, int (*task)(struct error *err),
                                int64_t interval_ms);
