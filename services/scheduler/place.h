/* Choosing a node. */
#pragma once

#include "services/scheduler/change.h"

/*
 * Returns 1 with a node that has room, and whose row stays locked; 0 if the sandbox should wait;
 * and -ENOSPC, with the reason, if it has waited long enough or can never fit.
 */
int place_find_node(struct change *change, const char *source, struct id *node_id,
                    struct error *err) MUST_CHECK;
