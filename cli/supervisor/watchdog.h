/* Kills a child of the supervisor that has hung. One that is only slow is left alone. */
#pragma once

#include "cli/supervisor/child.h"
#include "lib/error.h"

struct watchdog {
    const struct child *child;
    pid_t pid; /* must not be reaped while it is being watched */
};

/* Sets up a child that has no probe to send heartbeats. Call it after mount_namespace_enter. */
int watchdog_expect_heartbeats(struct child *child, struct error *err) MUST_CHECK;
/*
 * The body of a fiber, whose argument is a `struct watchdog`. Kills the child once it has not
 * answered for its timeout. Returns at once if the child has neither a probe nor heartbeats.
 */
void watchdog_run(void *argument);
