/* Firecracker's control protocol: JSON over HTTP. */
#pragma once

#include "lib/json.h"
#include "services/node/vm/vm.h"

struct firecracker_request {
    const char *method, *path;
    json_t *body;     /* taken; may be NULL */
    int64_t patience; /* CONTROL_TIMEOUT if 0 */
};

/* Fails with Firecracker's own words if it refuses. */
int firecracker_ask(struct vm *vm, struct firecracker_request request, struct error *err)
    MUST_CHECK;
