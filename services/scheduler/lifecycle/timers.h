/* Periodic tasks that start the operations which Berth runs on a timer. */
#pragma once

#include "lib/error.h"

/* Acts on idle stages, and on the end of a sandbox's lifetime, term or retention. */
int timers_check_deadlines(struct error *err) MUST_CHECK;
int timers_take_rolling_checkpoints(struct error *err) MUST_CHECK;
