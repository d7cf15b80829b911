/* Which sandboxes use a stored credential, and sealing it for their gateways. */
#pragma once

#include "common/security/credential_cipher.h"
#include "lib/postgres/query.h"
#include "schemas/events.h"

/* From the columns `id`, `org_id` and `sealed`. */
int credential_open_stored(const PGresult *rows, int row, const struct credential **credential,
                           struct error *err) MUST_CHECK;
/* Returns whether a sandbox that is not being deleted uses it; `use` gets its `sandbox_id`. */
int credential_find_use(struct db *transaction, const char *id, PGresult **use, struct error *err)
    MUST_CHECK;
/* Sends its present version for each sandbox that uses it and is on a node. */
int credential_tell_gateways(const char *id, struct error *err) MUST_CHECK;

/* Handles credential.wanted. */
int credentials_hear_want(struct bus_event *event, struct error *err);
