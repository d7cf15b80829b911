/* What is in this node's store at one moment, and what of it is in use. */
#pragma once

#include "lib/id.h"
#include "lib/list.h"
#include "lib/map.h"
#include "schemas/codec/record.h"

#define AUTO_INVENTORY AUTO(inventory_done)

struct local_snapshot {
    struct id id, name, parent_id;
    struct shape shape;
    int64_t created_us;
    bool stored; /* when object storage was last asked */
};

struct inventory {
    struct map snapshots; /* of `struct local_snapshot`, by id */
    struct map used;      /* the ids that a VM, or an upload that is still to come, builds on */
    struct list incoming; /* ids */
    bool storage_is_away;
};

/* A worker_job, whose argument is an inventory of zeros. One runs at a time. */
int inventory_take(void *argument, struct error *err);
void inventory_done(struct inventory *inventory);
