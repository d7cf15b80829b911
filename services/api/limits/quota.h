/*
 * Limits how many records of each kind an owner may have. These limits are not atomic: N concurrent
 * requests can exceed one by up to N. The limits on sandboxes, which an operator sets, are enforced
 * by the database instead.
 */
#pragma once

#include "schemas/lifecycle.h"
#include "services/api/http/request.h"

/* The comments say what each one's `owner` is. */
enum quota {
    QUOTA_KEYS,               /* an organization's id or name */
    QUOTA_SIGN_INS,           /* the hash of a key */
    QUOTA_CREDENTIALS,        /* an organization */
    QUOTA_HOST_LISTS,         /* an organization */
    QUOTA_SESSIONS,           /* a sandbox */
    QUOTA_OPEN_PORTS,         /* a sandbox */
    QUOTA_CHECKPOINTS,        /* a sandbox; `name` is its organization */
    QUOTA_LABELLED_SNAPSHOTS, /* an organization */
    QUOTA_RELEASES,           /* an organization */
    QUOTA_TAGS,               /* an organization */
    QUOTA_CONTEXTS,           /* an organization */
    QUOTA_CONTEXT_GIB,        /* an organization */
};

/*
 * Refuses the request unless the owner has room for one more record. `name` is NULL, or the new
 * record's id, name or number. An existing record with that name is not counted, so that it can be
 * replaced when the quota is full.
 */
int quota_check(struct request *request, enum quota quota, const char *owner, const char *name,
                struct error *err) MUST_CHECK;
/* Refuses the request if the organization's snapshots have reached its limit of storage. */
int quota_check_storage(struct request *request, struct error *err) MUST_CHECK;
/* Checks the quotas for any snapshot that an operation will keep. `arguments` may be NULL. */
int quota_check_operation(struct request *request, const char *sandbox_id, enum operation_kind kind,
                          const json_t *arguments, struct error *err) MUST_CHECK;
