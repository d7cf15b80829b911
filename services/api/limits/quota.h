/*
 * How many records of each kind there may be. Requests that race are each counted without the
 * others, and so may pass a limit by as many as they are. Sandboxes, whose limits an operator sets,
 * are counted by the database.
 */
#pragma once

#include "schemas/lifecycle.h"
#include "services/api/http/request.h"

/* With what owns them. */
enum quota {
    QUOTA_KEYS,               /* an organization, by its id or name */
    QUOTA_SIGN_INS,           /* the hash of a key */
    QUOTA_CREDENTIALS,        /* an organization */
    QUOTA_SESSIONS,           /* a sandbox */
    QUOTA_OPEN_PORTS,         /* a sandbox */
    QUOTA_CHECKPOINTS,        /* a sandbox */
    QUOTA_LABELLED_SNAPSHOTS, /* an organization */
    QUOTA_RELEASES,           /* an organization */
    QUOTA_TAGS,               /* an organization */
    QUOTA_CONTEXTS,           /* an organization */
    QUOTA_CONTEXT_GIB,        /* an organization */
};

/*
 * Refuses the request unless there is room for one more. `name` is that one's id, name or number,
 * so that what replaces or repeats another needs no room; it may be NULL.
 */
int quota_check(struct request *request, enum quota quota, const char *owner, const char *name,
                struct error *err) MUST_CHECK;
/* The same unless its snapshots take less than an operator has allowed the organization. */
int quota_check_storage(struct request *request, struct error *err) MUST_CHECK;
/* Both, for any snapshot that an operation will keep. `arguments` may be NULL. */
int quota_check_operation(struct request *request, const char *sandbox_id, enum operation_kind kind,
                          const json_t *arguments, struct error *err) MUST_CHECK;
