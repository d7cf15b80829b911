/* A stack that is only a node, of a cluster whose control plane is elsewhere. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

/* Whether the state directory is such a stack's. */
bool stack_has_joined(void);
/* Reads the node's settings from `file`, which is kept; or if that is NULL, from one kept before.
 */
int join_load_invitation(const char *file, struct error *err) MUST_CHECK;
/* Returns once the running stack's sandboxes are suspended, to go on elsewhere. */
int join_suspend_sandboxes(struct error *err) MUST_CHECK;
