/*
 * E2B's snapshots, which can be used as templates. Each is a checkpoint whose label is `e2b:`
 * followed by its name, if it has one.
 */
#pragma once

#include "services/api/http/request.h"

int e2b_snapshot_create(struct request *request, struct error *err);
int e2b_snapshots_list(struct request *request, struct error *err);
/*
 * If the `template` of a native create request is the id or name of a snapshot, changes the request
 * to use that snapshot. Sets `*found` to whether it did.
 */
int e2b_substitute_snapshot(struct request *request, json_t *create, bool *found, struct error *err)
    MUST_CHECK;
/* Deletes the snapshot with that id, or all with that name. Sets `*found` if there were any. */
int e2b_snapshots_delete(struct request *request, const char *reference, bool *found,
                         struct error *err) MUST_CHECK;
