/* Operations: how the API asks for a change to a sandbox, and how a caller follows one. */
#pragma once

#include "schemas/codec/record.h"
#include "services/api/http/request.h"

struct operation {
    struct id id, sandbox_id;
    const char *kind;
    bool is_old; /* an earlier request asked for it, so it may have ended already */
    /* Of a create from a template, as in sandbox.requested. */
    struct id template_image;
    struct shape shape;
};

/* Until when `Prefer: wait` lets the request take; 0 if it does not. */
int64_t operation_preferred_deadline(const struct request *request);

int operation_get(struct request *request, struct error *err);
/* Whether an earlier request has committed it. */
int operation_exists(const struct operation *operation, struct error *err) MUST_CHECK;

/*
 * Commits an operation, unless that was done before, on a sandbox of the caller's. `arguments` may
 * be NULL.
 */
int operation_commit(struct request *request, const struct operation *operation,
                     const json_t *arguments, struct error *err) MUST_CHECK;
/*
 * Publishes that an operation has been committed, and waits for its end until the deadline.
 * `record` gets it as the API shows it if it has ended, and is left alone if not.
 */
int operation_follow(struct request *request, const struct operation *operation, int64_t deadline,
                     json_t **record, struct error *err) MUST_CHECK;
/* operation_follow for as long as `Prefer: wait` says, and the answer 202. */
int operation_accept(struct request *request, const struct operation *operation, struct error *err)
    MUST_CHECK;
/* All of the above for the sandbox in the path, honouring Idempotency-Key. */
int operation_submit(struct request *request, const char *kind, const json_t *arguments,
                     struct error *err) MUST_CHECK;

/*
 * operation_follow to the end. A failure of the operation refuses the request. `result`, which may
 * be NULL, gets a new reference to that of its record.
 */
int operation_await(struct request *request, const struct operation *operation, json_t **result,
                    struct error *err) MUST_CHECK;
/* Commits a new operation, and awaits it. */
int operation_run(struct request *request, struct id sandbox_id, const char *kind,
                  const json_t *arguments, json_t **result, struct error *err) MUST_CHECK;
