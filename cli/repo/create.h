/* Creates a sandbox that has a repository in it. Nothing here prints to standard output. */
#pragma once

#include "cli/client/sandbox.h"

#define REPO_OPTION(source) \
    {"repo", 0, "DIR|URL", "Copy or clone this git repository, and start commands in it", \
     .value = &(source)}

/*
 * Like sandbox_create. `source` is a directory in a repository, a git URL, or NULL for none. If the
 * repository cannot be put in, no sandbox is left. Catch signals first, with client_catch_signals.
 */
int repo_create_sandbox(const struct create_options *create, const char *source, struct id *id,
                        struct error *err) MUST_CHECK;
