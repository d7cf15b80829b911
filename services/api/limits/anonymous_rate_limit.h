/*
 * Limits the rate of anonymous requests from each source: those with no key, a wrong key, or no
 * route. A key is known to be wrong only after it has been looked up, and valid callers may share
 * the address. So a source that exceeds its rate is delayed before the lookup, and only the
 * requests that then fail are refused.
 */
#pragma once

#include "services/api/http/request.h"

/* Waits until the request's source is within its rate. Call this before any other work. */
int anonymous_throttle(struct request *request, struct error *err) MUST_CHECK;
/* Counts a request that turned out to be anonymous. Over the rate, this turns a 401 into a 429. */
void anonymous_count(struct request *request, struct error *err);
