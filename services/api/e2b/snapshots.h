/* E2B's snapshots: checkpoints whose label is `e2b:` and any name, which serve as templates. */
#pragma once

#include "services/api/http/request.h"

int e2b_snapshot_create(struct request *request, struct error *err);
int e2b_snapshots_list(struct request *request, struct error *err);
/*
 * Returns whether the `template` of a native create request is the id or name of a snapshot, and if
 * so makes it a request for that.
 */
int e2b_substitute_snapshot(struct request *request, json_t *create, struct error *err) MUST_CHECK;
/* Deletes the snapshot of that id, or all of that name. Returns how many there were. */
int e2b_snapshots_delete(struct request *request, const char *reference, struct error *err)
    MUST_CHECK;
