/*
 * Serves SPACE's operation events, which say that an operation was created, was claimed, and ended.
 * They are derived from the operation's row rather than read from the bus, so none is ever lost.
 */
#pragma once

#include "services/api/http/request.h"

/* The route GET /operations/{operation_id}/events, as a page or as a stream. */
int operation_events_get(struct request *request, struct error *err);
/*
 * The route GET /sandboxes/{sandbox_id}/lifecycle-events. It starts with the sandbox's unfinished
 * operations, and ends when the sandbox has been deleted.
 */
int sandbox_lifecycle_events_stream(struct request *request, struct error *err);
