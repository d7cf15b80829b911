/*
 * Build contexts: archives under a hash of their owner's choosing. The bytes go through a snapshot
 * service to object storage, where every API service finds them.
 */
#pragma once

#include "services/api/guest/agent_connection.h"

int context_get(struct request *request, struct error *err);
int context_put(struct request *request, struct error *err);

/* Returns whether the caller has it, for long enough to start a build. `row` may be NULL. */
int context_find(struct request *request, const char *hash, PGresult **row, struct error *err)
    MUST_CHECK;
/* Opens a link that gives the context as a series of `chunk`s. */
int context_open(struct link *link, struct request *request, const char *hash, struct error *err)
    MUST_CHECK;
