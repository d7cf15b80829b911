/* Noticing that a member of a local stack has hung, as opposed to being slow. */
#pragma once

#include "cli/supervisor/child.h"
#include "lib/error.h"

struct watchdog {
    const struct child *child;
    pid_t pid; /* of the member, which must not be reaped while it is watched */
};

/* Inside the stack's view: has the member send heartbeats, for want of a probe. */
int watchdog_expect_heartbeats(struct child *child, struct error *err) MUST_CHECK;
/*
 * A fiber's whole life, given a `struct watchdog`. Kills the member once it has given no answer
 * for its timeout. Returns at once for a member that has neither a probe nor heartbeats.
 */
void watchdog_run(void *argument);
