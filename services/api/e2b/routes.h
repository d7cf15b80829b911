/* The route tables of the E2B-compatible API. See docs/reference/e2b.md. */
#pragma once

#include "services/api/http/route.h"

extern const struct route e2b_control_routes[], e2b_connect_routes[];

/* Returns the body of an error response: {code, message}, where the code is the HTTP status. */
json_t *e2b_failure(const struct request *request, const struct refusal_info *refusal,
                    const char *message);
