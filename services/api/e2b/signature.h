/* Verifies E2B's signed URLs, which clients derive from a sandbox's access token. */
#pragma once

#include "services/api/http/request.h"

/* Like e2b_check_access_token, but also accepts a signed URL for reading or writing a file. */
int e2b_check_signature(struct request *request, struct error *err) MUST_CHECK;
