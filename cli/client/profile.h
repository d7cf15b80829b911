/*
 * Where the API is and the key to it: from the settings, or from the client file that `up` writes.
 */
#pragma once

#include "lib/error.h"

#define CLIENT_FILE "client.json"

struct profile {
    const char *url, *token;
    const char *state; /* of a local stack; NULL if the settings gave the rest */
};

/* A file among the user's settings, for the caller to free. */
char *profile_home_path(const char *name);
int profile_load(const struct profile **loaded, struct error *err) MUST_CHECK;

/*
 * Writes the file into the state directory, and into the home of whoever ran sudo, for them alone.
 */
int profile_save(const struct profile *profile, struct error *err) MUST_CHECK;
/* Removes the one in that home if it is this stack's. */
void profile_remove(const char *state);
