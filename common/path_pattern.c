#include "common/path_pattern.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

const char *path_skip_dots(const char *path)
{
    while (*path == '/' || (*path == '.' && (path[1] == '/' || !path[1])))
        path++;
    return path;
}

char *path_normalize(const char *path)
{
    char *result = xmalloc(strlen(path) + 2), *end = result;

    for (size_t length; *(path = path_skip_dots(path)); path += length) {
        length = strcspn(path, "/");
        if (length == 2 && text_after(path, "..")) {
            end = memrchr(result, '/', end - result) ?: result;
        } else {
            *end++ = '/';
            end = mempcpy(end, path, length);
        }
    }
    *end = '\0';
    return result;
}

enum path_match path_match(const char *pattern, const char *path)
{
    pattern = path_skip_dots(pattern);
    path = path_skip_dots(path);
    if (!*pattern || !*path)
        return *pattern ? PATH_MAY_MATCH_BELOW : PATH_MATCHES;

    const char *more_path = strchrnul(path, '/');
    if (text_after(pattern, "**")) {
        /* In a name such as **.log, the second star also matches the start of that name. */
        enum path_match here = path_match(pattern + (pattern[2] == '/' ? 2 : 1), path);

        return here == PATH_MATCHES ? here : path_match(pattern, more_path);
    }

    AUTO_FREE char *first = xstrndup(pattern, strcspn(pattern, "/"));
    AUTO_FREE char *name = xstrndup(path, more_path - path);
    return fnmatch(first, name, 0) == 0 ? path_match(pattern + strlen(first), more_path)
                                        : PATH_DIFFERS;
}

bool path_is_excluded(const struct list *patterns, const char *path, bool *has_exceptions)
{
    bool is_excluded = false;

    for (size_t i = 0; patterns && i < patterns->count; i++) {
        const char *exception = text_after(patterns->items[i], "!");
        const char *pattern = path_skip_dots(exception ?: patterns->items[i]);
        enum path_match match = *pattern ? path_match(pattern, path) : PATH_DIFFERS;

        if (match == PATH_MATCHES)
            is_excluded = !exception;
        *has_exceptions |= exception && match == PATH_MAY_MATCH_BELOW;
    }
    return is_excluded;
}
