/* The route GET /events, which streams an organization's past and new events from the bus. */
#pragma once

#include "services/api/http/request.h"

int events_stream(struct request *request, struct error *err);
