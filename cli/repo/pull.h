/* Brings a sandbox's work back as a branch of a repository on this machine. Nothing here prints. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

#define AUTO_PULL_RESULT AUTO(pull_result_done)

struct pull_options {
    const char *branch; /* NULL for berth/NAME */
    bool allow_ignored; /* pull even if a merge would overwrite the user's ignored files */
};

/* All of this text is safe for a terminal. */
struct pull_result {
    char *branch;
    char *changes; /* such as "1 commit, 2 files changed, +3 -1", or "no changes" */
    char *summary; /* whole lines for the user: the above, the first commits and files, and notes */
};

/*
 * Writes the sandbox's commits and uncommitted changes to a branch of the repository that contains
 * `directory`. `options` may be NULL. The sandbox need not be running.
 */
int repo_pull(const char *directory, const char *sandbox_id, const struct pull_options *options,
              struct pull_result *result, struct error *err) MUST_CHECK;
void pull_result_done(struct pull_result *result);
