/*
 * Stores and finds build contexts. A context is an archive of files for a build, named by a hash
 * that its owner chooses. Its bytes pass through a snapshot service to object storage, so any API
 * service can read them later.
 */
#pragma once

#include "services/api/guest/agent_connection.h"

int context_get(struct request *request, struct error *err);
int context_put(struct request *request, struct error *err);

/* Tells whether the caller has a context with that hash that has not expired. */
int context_exists(struct request *request, const char *hash, bool *exists, struct error *err)
    MUST_CHECK;
/* Opens a connection on which the context arrives as a series of `chunk` frames. */
int context_open(struct agent_connection *connection, struct request *request, const char *hash,
                 struct error *err) MUST_CHECK;
