/*
 * The supervisor is the background process that `berth up` leaves running. It starts the servers
 * and services of a local stack, and restarts any that exits or hangs. Nothing in this folder calls
 * the API.
 */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

/* Forks the supervisor, with its output going to the stack's log. SIGTERM stops it. */
int supervisor_start(pid_t *pid, struct error *err) MUST_CHECK;
/*
 * Stops the supervisor of the state directory, and waits until all of the stack's processes, VMs
 * and mounts are gone. Succeeds if the stack is not running. Sandboxes are not suspended first.
 */
int supervisor_stop(struct error *err) MUST_CHECK;
