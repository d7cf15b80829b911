/* The sandbox's side of `berth cp`. */
#pragma once

#include "cli/client/client.h"
#include "lib/id.h"

struct remote {
    struct id id;
    const char *user;
};

/* Sends files:`verb` for the path. `reply` may be NULL. */
int remote_call(const struct remote *remote, const char *verb, const char *path, json_t **reply,
                struct error *err) MUST_CHECK;
/* Returns the API path of a file's content, which the caller frees. */
char *remote_content_url(const struct remote *remote, const char *path);
