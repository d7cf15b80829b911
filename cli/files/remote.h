/* What both directions of `berth cp` share. */
#pragma once

#include "cli/client/client.h"
#include "lib/id.h"

/* A copy is made in a directory with such a name, and then moved into place. */
#define STAGE_PREFIX ".berth-cp-"
#define NOT_ALL_COPIED "everything was copied except what is named above"

struct remote {
    struct id id;
    const char *user;
};

/* Sends files:`verb` for the path. `reply` may be NULL. */
int remote_call(const struct remote *remote, const char *verb, const char *path, json_t **reply,
                struct error *err) MUST_CHECK;
/* Returns the API path of a file's content, which the caller frees. */
char *remote_content_url(const struct remote *remote, const char *path);

/* Prints a line on standard error. It may quote a guest, so control characters are escaped. */
void copy_warn(const char *format, ...) PRINTF(1, 2);
/*
 * If `err` says that a file is unreadable or has just been removed, which must not end a copy, this
 * prints it, sets `*skipped` and returns true.
 */
bool copy_skip_unreadable(const struct error *err, bool *skipped);
/* Fails with -EINTR if a signal has been caught. */
int copy_check_interrupted(struct error *err) MUST_CHECK;
