/* Stopping a local stack. */
#pragma once

#include "lib/error.h"

/* Returns once every process, VM and mount of it is gone. One that is not running is fine. */
int stack_stop(struct error *err) MUST_CHECK;
/* Suspends every sandbox first. If that fails for one, the stack runs on as it did. */
int stack_suspend_and_stop(struct error *err) MUST_CHECK;
