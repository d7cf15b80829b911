/*
 * Supports `berth up --join`, which runs only a node of a cluster whose control plane is elsewhere.
 */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

/* Returns whether the state directory belongs to such a node. */
bool stack_has_joined(void);
/*
 * Loads the node's settings from the invitation in `file`, and saves a copy in the state directory.
 * If `file` is NULL, loads the copy from an earlier run.
 */
int join_load_invitation(const char *file, struct error *err) MUST_CHECK;
/* Suspends the running node's sandboxes, so that they can be woken on other nodes. */
int join_suspend_sandboxes(struct error *err) MUST_CHECK;
