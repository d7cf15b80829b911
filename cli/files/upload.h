/* Copies local files into a sandbox. */
#pragma once

#include <stdio.h>

#include "cli/files/remote.h"

/* A file that exists keeps its permissions. */
int upload_stream(const struct remote *remote, FILE *file, const char *to, struct error *err)
    MUST_CHECK;
/*
 * Copies a file or a tree. `from` itself is followed if it is a link, and read if it is a pipe.
 * With `contents_only`, the directory `to` keeps its own mode and time.
 */
int upload_path(const struct remote *remote, const char *from, const char *to, bool contents_only,
                struct error *err) MUST_CHECK;
