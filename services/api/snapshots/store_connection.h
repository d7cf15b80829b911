/* Connects to a node's snapshot service, to read the files inside snapshots. */
#pragma once

#include "services/api/guest/agent_connection.h"

/* Refuses unless the snapshots are the caller's and ready. `other_id` is NULL except for a diff. */
int store_connection_open(struct agent_connection *connection, struct request *request,
                          const char *snapshot_id, const char *other_id, struct error *err)
    MUST_CHECK;
