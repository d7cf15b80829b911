/* Reaching the files inside snapshots, through the snapshot service of a node. */
#pragma once

#include "services/api/guest/agent_connection.h"

/* Refuses unless the snapshots are the caller's and ready. `other_id` may be NULL. */
int store_connection_open(struct agent_connection *link, struct request *request,
                          const char *snapshot_id, const char *other_id, struct error *err)
    MUST_CHECK;
