/* Listing, reading and deleting the records of snapshots. */
#pragma once

#include "services/api/http/request.h"

/* These two also serve the routes under a sandbox, for its own snapshots. */
int snapshots_list(struct request *request, struct error *err);
int snapshot_get(struct request *request, struct error *err);
int snapshot_delete(struct request *request, struct error *err);
/* The same for one of the caller's, with no reply. */
int snapshot_remove(struct request *request, const char *id, struct error *err) MUST_CHECK;
