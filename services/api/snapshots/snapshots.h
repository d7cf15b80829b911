/* The routes that list, read and delete snapshots. */
#pragma once

#include "services/api/http/request.h"

/* If the path names a sandbox, these two find only that sandbox's snapshots. */
int snapshots_list(struct request *request, struct error *err);
int snapshot_get(struct request *request, struct error *err);
int snapshot_delete(struct request *request, struct error *err);

/* Deletes one of the caller's snapshots without replying. Refuses if an operation is using it. */
int snapshot_remove(struct request *request, const char *id, struct error *err) MUST_CHECK;
