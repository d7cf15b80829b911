/* Stopping a local stack. */
#pragma once

#include "lib/error.h"

/* Suspends every sandbox first. If that fails for one, the stack runs on as it did. */
int stack_suspend_and_stop(struct error *err) MUST_CHECK;
