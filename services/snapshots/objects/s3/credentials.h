/*
 * Who Berth is to S3: fixed keys, or temporary ones from STS or a container's endpoint. A
 * setting that is not given is read from the variable that AWS's own tools use. These calls block.
 */
#pragma once

#include "lib/error.h"

#define AUTO_IDENTITY AUTO(identity_done)

struct identity {
    char *access_key, *secret_key;
    char *session_token; /* may be NULL */
};

int identity_set_up(struct error *err) MUST_CHECK;
const char *identity_region(void);
/* Under which AWS has that region's servers. */
const char *identity_domain(void);
/* A copy that is good for the next request. */
int identity_get(struct identity *identity, struct error *err) MUST_CHECK;
void identity_done(struct identity *identity);
