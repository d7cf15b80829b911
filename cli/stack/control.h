/* Starts and stops a local stack as a whole, using both its supervisor and its API. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

/*
 * Starts the supervisor, waits until sandboxes can be created, and wakes those that were suspended
 * by the last stop. Unless `detach` is set, then shows the log until a signal stops the stack.
 */
int stack_start(bool detach, struct error *err) MUST_CHECK;
/* Wakes the sandboxes that the last stop suspended. A failure only prints a warning. */
void stack_wake_sandboxes(void);
/* Suspends every sandbox and stops the stack. If any suspend fails, the stack keeps running. */
int stack_suspend_and_stop(struct error *err) MUST_CHECK;
