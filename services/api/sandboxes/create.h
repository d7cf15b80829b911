/* Creating a sandbox. */
#pragma once

#include "db/sandboxes.h"
#include "services/api/http/idempotency.h"
#include "services/api/http/input.h"
#include "services/api/sandboxes/operations.h"

struct create_request {
    struct input body;               /* in the native form */
    const struct sandbox_term *term; /* may be NULL, as may the next */
    const json_t *e2b;
};

int sandbox_create(struct request *request, struct error *err);

/* Gives the operation its ids, and tells whether an earlier request with the key committed it. */
int create_assign_ids(struct request *request, struct idempotency *claim,
                      struct operation *operation, bool *is_committed, struct error *err)
    MUST_CHECK;
int create_commit(const struct create_request *creation, struct operation *operation,
                  struct error *err) MUST_CHECK;
/* For a caller who learns the id only if the sandbox starts: one that does not is deleted. */
int create_await(struct request *request, const struct operation *operation, struct error *err)
    MUST_CHECK;
