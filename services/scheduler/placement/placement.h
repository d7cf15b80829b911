/* Choosing a node. */
#pragma once

#include "db/expressions.h"
#include "services/scheduler/snapshots/thinning.h"

/* Of a row `n` of `nodes`. */
#define NODE_IS_OPEN \
    "NOT closed AND " NODE_IS_ALIVE \
    " AND (SELECT ends_at > now() AND leaving_since IS NULL AND fault IS NULL" \
    "  FROM leases WHERE node_id = n.id)" \
    " AND (SELECT " STORE_IS_ALIVE " FROM stores WHERE node_id = n.id)"
#define NODE_HAS_ROOM(vcpu, memory_mib) \
    "no_space = '' AND used_vcpu + " vcpu " <= vcpu AND used_memory_mib + " memory_mib \
    " <= memory_mib"
/* For ORDER BY, given the name of the kind of VM. */
#define NODE_MERITS(kind) "warm ? " kind " DESC, memory_mib - used_memory_mib DESC, id"
/* Of a row `s` of `sandboxes`: whether placing it has a quota to meet. */
#define ORG_IS_LIMITED \
    "(SELECT num_nonnulls(max_vcpu, max_memory_mib) > 0 FROM orgs WHERE id = s.org_id)"

/*
 * Returns 1 with a node that has room and can start a VM from `source`, and whose row stays locked;
 * 0 if the sandbox should wait; -ENOSPC, with the reason, if it has waited long enough or can never
 * fit; and -EDQUOT if its organization may run no more.
 *
 * A node that has the snapshot comes first, then one with a warm VM, then the most free memory.
 * Only a shortlist is compared, unless none of that will do.
 */
int place_find_node(struct change *change, const struct snapshot *source, struct id *node_id,
                    struct error *err) MUST_CHECK;
