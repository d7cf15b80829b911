/* E2B's signed URLs, which clients make themselves from a sandbox's access token. */
#pragma once

#include "services/api/http/request.h"

/* As e2b_check_access_token, for a request to read or write a file that may be signed instead. */
int e2b_check_signature(struct request *request, struct error *err) MUST_CHECK;
