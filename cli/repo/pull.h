/* Brings a sandbox's work back as a branch of a repository on this machine. Nothing here prints. */
#pragma once

#include "lib/error.h"

#define AUTO_PULL_RESULT AUTO(pull_result_done)

/* All of this text is safe for a terminal. */
struct pull_result {
    char *branch;
    char *changes; /* such as "1 commit, 2 files changed, +3 -1", or "no changes" */
    char *summary; /* whole lines for the user: the above, the first commits and files, and notes */
};

/*
 * Writes the sandbox's commits and uncommitted changes to a branch of the repository that contains
 * `directory`. `branch` may be NULL, for berth/NAME. The sandbox need not be running.
 */
int repo_pull(const char *directory, const char *sandbox_id, const char *branch,
              struct pull_result *result, struct error *err) MUST_CHECK;
void pull_result_done(struct pull_result *result);
