/* Copies local files into a sandbox. */
#pragma once

#include <sys/types.h>

#include "cli/files/remote.h"

/* With a `mode` of 0, a file keeps the permissions that it has, or gets the default ones. */
int upload_stream(const struct remote *remote, FILE *file, mode_t mode, const char *to,
                  struct error *err) MUST_CHECK;
/* Copies a file or a tree. `from` itself is followed if it is a link, and read if it is a pipe. */
int upload_path(const struct remote *remote, const char *from, const char *to, struct error *err)
    MUST_CHECK;
