/*
 * Authenticates berth-builder. Its token is valid for one attempt at one build. It opens the
 * builder's own routes, and the few public ones that are needed to use that attempt's sandboxes.
 */
#pragma once

#include "services/api/http/request.h"

/* Sets the request's organization and `attempt_id`, or refuses it. */
int builder_token_check(struct request *request, const char *token, struct error *err) MUST_CHECK;
