/* Lists the snapshots and captures in this node's store, and finds which are in use. */
#pragma once

#include "lib/id.h"
#include "lib/list.h"
#include "lib/map.h"
#include "schemas/codec/record.h"

#define AUTO_INVENTORY AUTO(inventory_done)

struct local_snapshot {
    struct id id, parent_id;
    struct id name; /* of its index */
    struct shape shape;
    int64_t created_us;
    bool stored; /* object storage had it when last checked */
};

struct inventory {
    struct map snapshots; /* of `struct local_snapshot`, by id */
    struct map used;      /* the set of ids that a VM or a pending upload depends on */
    struct list incoming; /* the ids of captures that are not sealed yet */
    bool storage_unreachable;
};

/* A worker_job that fills in a zeroed `struct inventory`. Only one may run at a time. */
int inventory_take(void *argument, struct error *err);
void inventory_done(struct inventory *inventory);
