/* Choosing a node. */
#pragma once

#include "services/scheduler/snapshots.h"

/*
 * Returns 1 with a node that has room and can start a VM from `source`, and whose row stays locked;
 * 0 if the sandbox should wait; -ENOSPC, with the reason, if it has waited long enough or can never
 * fit; and -EDQUOT if its organization may run no more.
 *
 * A node that has the snapshot comes first, then one with a warm VM, then the most free memory.
 */
int place_find_node(struct change *change, const struct snapshot *source, struct id *node_id,
                    struct error *err) MUST_CHECK;
