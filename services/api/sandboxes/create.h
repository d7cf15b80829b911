/* Creates sandboxes, for the native API, E2B's API and the MCP tools alike. */
#pragma once

#include "db/sandboxes.h"
#include "services/api/http/idempotency.h"
#include "services/api/http/input.h"
#include "services/api/sandboxes/operations.h"

#define MAX_SANDBOX_NAME_LENGTH 256

struct create_request {
    struct input body; /* in the form of POST /v1/sandboxes */
    /* Only E2B's API sets these two. */
    const struct sandbox_term *term;
    const json_t *e2b;
};

/* The route POST /sandboxes. */
int sandbox_create(struct request *request, struct error *err);

/*
 * Fills in a create operation, with ids that derive from the request's Idempotency-Key. Tells
 * whether an earlier request with that key has committed it.
 */
int create_assign_ids(struct request *request, struct idempotency *idempotency,
                      struct operation *operation, bool *is_committed, struct error *err)
    MUST_CHECK;
/* Checks the request, and commits the sandbox together with its create operation. */
int create_commit(const struct create_request *create, struct operation *operation,
                  struct error *err) MUST_CHECK;
/*
 * Waits for the sandbox to start, and deletes it if it fails to. This is for a client that learns
 * the sandbox's id only on success.
 */
int create_await(struct request *request, const struct operation *operation, struct error *err)
    MUST_CHECK;
