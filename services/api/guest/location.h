/* Where a sandbox is, for a request that must reach its guest. */
#pragma once

#include "services/api/http/request.h"
#include "services/api/sandboxes/activity.h"

#define AUTO_TARGET AUTO(target_done)

/* Set `use`, unless it is USE_ACCESS. The sandbox is not idle while this is held. */
struct target {
    enum sandbox_use use;
    struct id sandbox_id, node_id;
    int64_t generation, timeline;
    char *data_address;
    json_t *env; /* for every command; it never travels on the bus */
    struct activity hold;
};

/*
 * Refuses unless the sandbox is the caller's, and is running or soon will be: it waits for one that
 * is on its way back, and wakes one whose policy says so. May be called again on the same target.
 */
int target_find(struct request *request, const char *sandbox_id, struct target *target,
                struct error *err) MUST_CHECK;
/* The same after a connection has broken, which does not undo a pause or suspend that was asked. */
int target_find_again(struct request *request, struct target *target, struct error *err) MUST_CHECK;
/* Refuses a request that waited for a command, since the sandbox was rolled back or recovered. */
int target_refuse_rewound(struct request *request, const struct target *target,
                          enum refusal refusal, struct error *err);
void target_done(struct target *target);
