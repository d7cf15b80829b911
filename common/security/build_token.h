/* Build tokens, and the constants that the API, the builder and the snapshot service share. */
#pragma once

#include "lib/id.h"

#define ATTEMPT_PREFIX "try_"
#define IMPORTER_TEMPLATE "image-importer"
#define MAX_ATTEMPTS 3
/* Besides the last, which is the recipe itself. */
#define MAX_STAGES 64
#define MAX_BUILD_SECRET_SIZE KIB(64)

/* A build can use a context for this long after its upload. The data is kept twice as long. */
#define CONTEXT_LIFETIME_HOURS 24

/* Returns a short-lived bearer token for one build attempt. The caller frees it. */
char *build_token_new(const char *attempt_id);
/* Returns whether the token is authentic and unexpired. If so, `attempt_id` is its attempt. */
bool build_token_read(const char *token, struct id *attempt_id);
