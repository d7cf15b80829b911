/* The patterns of .dockerignore, `COPY --exclude` and `COPY --parents`. */
#pragma once

#include <stdbool.h>

#include "lib/list.h"

/* From the weakest to the strongest. MAY_MATCH_BELOW is about the paths inside a directory. */
enum path_match { PATH_DIFFERS, PATH_MAY_MATCH_BELOW, PATH_MATCHES };

/*
 * A pattern matches a path if it matches any of its parents. ** matches any number of components.
 * Empty and "." components are ignored in both.
 */
enum path_match path_match(const char *pattern, const char *path);
/*
 * The last pattern that matches decides, and one that starts with "!" is an exception. Sets
 * `*has_exceptions` if one of those may match below the path. `patterns` may be NULL.
 */
bool path_is_excluded(const struct list *patterns, const char *path, bool *has_exceptions);
/* Returns what follows any empty and "." components. */
const char *path_skip_dots(const char *path);
/*
 * Returns the path from the root, without empty, "." and ".." components. The root itself is "",
 * and is its own parent. The caller frees the result.
 */
char *path_normalize(const char *path);
