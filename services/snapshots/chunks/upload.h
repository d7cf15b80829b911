/* Making snapshots durable. For fibers. */
#pragma once

#include "schemas/events.h"

/*
 * Stores a snapshot, and before it the ancestors that it builds on. Of one that is stored already,
 * only what is found damaged is stored again. Returns the bytes that it added to object storage,
 * now or then.
 */
int64_t upload(const char *snapshot_id, struct error *err) MUST_CHECK;
/* The same in a fiber of its own, which ends with snapshot.durable. `cause` may be NULL. */
void upload_in_background(const char *snapshot_id, struct bus_event *cause);
/* Whether object storage says that it has the index of that name. */
bool upload_is_there(const char *name);
