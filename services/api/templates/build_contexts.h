/*
 * Build contexts: archives under a hash of their owner's choosing. The bytes go through a snapshot
 * service to object storage, where every API service finds them.
 */
#pragma once

#include "services/api/guest/agent_connection.h"

int context_get(struct request *request, struct error *err);
int context_put(struct request *request, struct error *err);

/* Tells whether the caller has a context with that hash that has not expired. */
int context_exists(struct request *request, const char *hash, bool *exists, struct error *err)
    MUST_CHECK;
/* Opens a link that gives the context as a series of `chunk`s. */
int context_open(struct agent_connection *link, struct request *request, const char *hash,
                 struct error *err) MUST_CHECK;
