/* Chooses the node on which a new VM starts, or explains why there is none. */
#pragma once

#include "lib/id.h"
#include "lib/list.h"
#include "lib/postgres/connection.h"
#include "schemas/codec/record.h"

enum placement_result {
    PLACEMENT_UNDECIDED,   /* it could not be decided without waiting for a lock */
    PLACEMENT_FOUND,       /* the node's row stays locked until the transaction ends */
    PLACEMENT_WAIT,        /* no node is suitable now, so try again later */
    PLACEMENT_NO_CAPACITY, /* the VM can never fit, or has waited for --queue-timeout */
    PLACEMENT_OVER_QUOTA,
};

struct placement {
    /* The request. */
    const char *sandbox_id;
    struct shape shape;
    const char *source; /* the snapshot or template image that the VM starts from */
    enum snapshot_type source_type;
    const char *last_machine; /* of the sandbox's latest VM, or NULL */
    const char *quota_org_id; /* the organization whose quota applies, or NULL */
    int64_t waited_ms;

    /* The answer. */
    enum placement_result result;
    struct id node_id, node_instance_id;
    char refusal[1024];
};

/* Decides one placement, waiting for locks if necessary. It never stays PLACEMENT_UNDECIDED. */
int placement_choose(struct db *db, struct placement *placement, struct error *err) MUST_CHECK;
/*
 * Finds nodes for a list of placements with one query, which waits for no lock. A placement stays
 * PLACEMENT_UNDECIDED if it has a quota to check, or gets no node from its shortlist.
 */
int placement_choose_without_waiting(struct db *db, const struct list *placements,
                                     struct error *err) MUST_CHECK;
