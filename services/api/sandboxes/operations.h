/*
 * Operations. The API never changes a sandbox's state itself. It commits an operation to the
 * sandbox's queue and publishes sandbox.requested; the scheduler then runs the operation, and
 * publishes operation.finished.
 */
#pragma once

#include "db/operations.h"
#include "schemas/codec/record.h"
#include "services/api/http/request.h"

struct operation {
    struct id id, sandbox_id;
    enum operation_kind kind;
    bool is_repeat; /* an earlier request asked for it, so it may have ended already */
    /* For a create from a template, these are published for observers of events. */
    struct id template_image;
    struct shape shape;
};

/* The route GET /operations/{operation_id}. */
int operation_get(struct request *request, struct error *err);

/* Tells whether an earlier request has committed the operation. */
int operation_is_committed(const struct operation *operation, bool *is_committed, struct error *err)
    MUST_CHECK;
/*
 * Commits an operation on one of the caller's sandboxes, unless that was done before. `arguments`
 * may be NULL.
 */
int operation_commit(struct request *request, const struct operation *operation,
                     const json_t *arguments, struct error *err) MUST_CHECK;
/*
 * Publishes a committed operation, and waits for it to end until the deadline, which is 0 for no
 * wait. `outcome` gets its row only if it has ended.
 */
int operation_follow(struct request *request, const struct operation *operation, int64_t deadline,
                     struct operation_view_row **outcome, struct error *err) MUST_CHECK;
/* Follows a committed operation for as long as `Prefer: wait` says, and replies with 202. */
int operation_accept(struct request *request, const struct operation *operation, struct error *err)
    MUST_CHECK;
/* Commits and accepts an operation on the sandbox in the path, honouring Idempotency-Key. */
int operation_submit(struct request *request, enum operation_kind kind, const json_t *arguments,
                     struct error *err) MUST_CHECK;

/*
 * Follows a committed operation to its end, and refuses the request if it fails. Unless `result` is
 * NULL, it gets a new reference to the operation's result.
 */
int operation_await(struct request *request, const struct operation *operation, json_t **result,
                    struct error *err) MUST_CHECK;
/* Commits a new operation, and awaits it. */
int operation_run(struct request *request, struct id sandbox_id, enum operation_kind kind,
                  const json_t *arguments, json_t **result, struct error *err) MUST_CHECK;

/* Returns the deadline that `Prefer: wait` asks for, or 0 if the request does not want to wait. */
int64_t operation_preferred_deadline(const struct request *request);
