/* Finds where a sandbox runs, for a request to its guest, and wakes the sandbox if needed. */
#pragma once

#include "services/api/http/request.h"
#include "services/api/sandboxes/activity.h"

#define AUTO_TARGET AUTO(target_done)

/*
 * A running sandbox that a request is addressed to. Set `use`, and leave the rest zero. The sandbox
 * counts as in use until target_done.
 */
struct target {
    enum sandbox_use use;
    struct id sandbox_id, node_id;
    int64_t generation;
    int64_t timeline;   /* increases whenever the guest is rolled back or recovered */
    char *data_address; /* where the node accepts connections to its guests */
    json_t *env;        /* for every command; it is never sent on the bus */
    struct activity activity;
};

/*
 * Fills in the target, or refuses unless the sandbox is the caller's and is running. This waits for
 * a sandbox that is being woken, and wakes one that Berth itself paused or suspended, or whose idle
 * policy asks for that. It may be called again on the same target.
 */
int target_find(struct request *request, const char *sandbox_id, struct target *target,
                struct error *err) MUST_CHECK;
/* The same after a connection has broken. It never undoes a user's own pause or suspend. */
int target_find_again(struct request *request, struct target *target, struct error *err) MUST_CHECK;
/* Refuses a request whose command was lost in a rollback or recovery, and says which it was. */
int target_refuse_rewound(struct request *request, const struct target *target,
                          enum refusal refusal, struct error *err);
void target_done(struct target *target);
