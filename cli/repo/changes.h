/* Describes what a sandbox has changed in a repository since it was last sent it. */
#pragma once

#include "cli/repo/repository.h"

struct changes {
    int64_t commits, files, insertions, deletions;
    struct buffer details;  /* lines that list the first commits and files, safe for a terminal */
    struct list submodules; /* owns the paths of the submodules that were added or moved */
};

/* Adds to `changes`, with `prefix` before each path. The tree of `sent` exists or is empty, but its
 * head may name no object. */
int changes_add(struct changes *changes, const struct git *git, const char *prefix,
                const struct work_state *sent, const struct work_state *now, struct error *err)
    MUST_CHECK;
/* Returns text such as "1 commit, 2 files changed, +3 -1". The caller frees it. */
char *changes_describe(const struct changes *changes);
void changes_done(struct changes *changes);
