/* A client for Firecracker's API, which is JSON over HTTP on the control socket. */
#pragma once

#include "lib/json.h"
#include "services/node/vm/vm.h"

struct firecracker_request {
    const char *method, *path;
    json_t *body;    /* firecracker_call frees it; may be NULL */
    int64_t timeout; /* CONTROL_TIMEOUT if 0 */
};

/* Sends a request and waits for the response. A refusal fails with Firecracker's own message. */
int firecracker_call(struct vm *vm, struct firecracker_request request, struct error *err)
    MUST_CHECK;
