/* Resolves the `place` record of a file request into a user and an absolute path. */
#pragma once

#include "guest/agent/system/user.h"

#define AUTO_LOCATION AUTO(location_done)

struct location {
    struct user user;
    char *path; /* with no trailing slash, unless it is the root */
};

/* After this succeeds, a failure of the call is attributed to the request's path. */
int location_resolve(struct call *call, const struct place *place, struct location *location,
                     struct error *err) MUST_CHECK;
void location_done(struct location *location);
