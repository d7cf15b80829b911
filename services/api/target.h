/* Where a sandbox is, for a request that must reach its guest. */
#pragma once

#include "services/api/request.h"

#define AUTO_TARGET AUTO(target_done)

struct target {
    struct id sandbox_id, node_id;
    int64_t generation;
    char *data_address;
    json_t *env; /* for every command; it never travels on the bus */
};

/* Refuses unless the sandbox is the caller's and running. May be called again on the same target.
 */
int target_find(struct request *request, const char *sandbox_id, struct target *target,
                struct error *err) MUST_CHECK;
void target_done(struct target *target);
