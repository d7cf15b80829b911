/* Makes snapshots durable by uploading them to object storage. Call these from a fiber. */
#pragma once

#include "schemas/events.h"

/*
 * Uploads a snapshot, after the ancestors that it builds on. If it is already stored, only damaged
 * parts are uploaded again.
 */
int upload(const char *snapshot_id, struct error *err) MUST_CHECK;
/*
 * Does the same in a new fiber, and then publishes snapshot.durable with the result. `cause`
 * supplies the trace context, and may be NULL. Does nothing if such an upload is in progress.
 */
void upload_in_background(const char *snapshot_id, struct bus_event *cause);
/* Returns true if object storage has the index, and false if it does not or cannot be reached. */
bool upload_is_confirmed(const char *name);
