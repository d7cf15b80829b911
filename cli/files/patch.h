/* Prints how one file differs between two snapshots, in the format of git diff. */
#pragma once

#include "lib/error.h"

/*
 * `path` is absolute. The id of a snapshot that does not have it is NULL. What a patch cannot hold,
 * such as a change of owner, is said in a line that git apply skips.
 */
int patch_print(const char *path, const char *old_snapshot, const char *new_snapshot,
                struct error *err) MUST_CHECK;
