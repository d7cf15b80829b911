/* An organization's events, from the bus's history. */
#pragma once

#include "services/api/request.h"

int events_stream(struct request *request, struct error *err);
