/* Holding each organization to its rate of requests. Every replica of the API counts for itself. */
#pragma once

#include "services/api/request.h"

/* Counts the request, or refuses it. A second's worth may come at once; a rate of 0 is no limit. */
int pace_check(struct request *request, int64_t per_second, struct error *err) MUST_CHECK;
