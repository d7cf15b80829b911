/* What the API, the builder and the snapshot service agree on about builds. */
#pragma once

#include "lib/id.h"

#define ATTEMPT_PREFIX "try_"
#define IMPORTER_TEMPLATE "image-importer"
#define MAX_ATTEMPTS 3

/* A build may count on a context this long after its upload; the bytes are kept twice as long. */
#define CONTEXT_LIFETIME_HOURS 24

/* A bearer token that stands for one attempt for a short while. The caller frees it. */
char *build_token_new(const char *attempt_id);
/* Whether the token is genuine and has not expired; sets `attempt_id` if so. */
bool build_token_read(const char *token, struct id *attempt_id);
