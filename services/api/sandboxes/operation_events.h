/*
 * SPACE's operation events: that an operation was created, claimed, and ended. They are read from
 * its record, and so none is ever lost.
 */
#pragma once

#include "services/api/http/request.h"

int operation_events_get(struct request *request, struct error *err);
int sandbox_lifecycle_events_stream(struct request *request, struct error *err);
