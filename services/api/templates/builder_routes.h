/*
 * The API as berth-builder sees it. Its token opens the routes here, which are no part of the
 * public contract, and those public ones that it takes to use the sandboxes of one attempt.
 */
#pragma once

#include "services/api/http/route.h"

extern const struct route builder_routes[];

/* Sets the request's organization and attempt, or refuses. */
int builder_token_check(struct request *request, const char *token, struct error *err) MUST_CHECK;
