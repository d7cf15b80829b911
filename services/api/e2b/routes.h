/* E2B's API, translated into Berth's own operations. See docs/reference/e2b.md. */
#pragma once

#include "services/api/http/route.h"

extern const struct route e2b_control_routes[], e2b_connect_routes[];

/* {code, message}, where the code is the HTTP status. */
json_t *e2b_failure(const struct request *request, const struct refusal_info *refusal,
                    const char *message);
