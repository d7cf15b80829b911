/* An organization's events, from the bus's history. */
#pragma once

#include "services/api/http/request.h"

int events_stream(struct request *request, struct error *err);
