/*
 * Holding each source to a rate of requests that turn out to be nobody's: those with no key, a
 * wrong one, or no route. Whether a key is wrong is known only once it has been looked up, and
 * others may share the address. So a source that is past its rate is slowed before that look-up,
 * and only what then fails is refused.
 */
#pragma once

#include "services/api/http/request.h"

/* Before any work on a request: waits until its source is back within its rate. */
int anonymous_throttle(struct request *request, struct error *err) MUST_CHECK;
/* Counts a request that was nobody's. Past the rate, a refusal with 401 becomes one with 429. */
void anonymous_count(struct request *request, struct error *err);
