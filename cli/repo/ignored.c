#include "cli/repo/ignored.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define MAX_PATHS_PER_COMMAND 100

/* Gives git's raw diff of what the work adds, in its files or in any one of its commits. */
static int list_added(const struct quarantine *received, struct oid own_head, struct buffer *diff,
                      struct error *err)
{
    const struct git *git = &received->git;
    struct oid base = own_head;
    AUTO_FREE char *excluded = *own_head.text ? xasprintf("^%s", own_head.text) : NULL;
    AUTO_BUFFER struct buffer commits = {0};

    if (!*base.text)
        TRY(git_empty_tree(git, &base, err));
    TRY(git_run(git,
                TEXTS("diff-tree", "-r", "-z", "--diff-filter=A", base.text, received->tree.text),
                NULL, diff, err));
    if (!*received->head.text || oid_equal(received->head, own_head))
        return 0;
    TRY(git_run(git, TEXTS("rev-list", received->head.text, excluded), NULL, &commits, err));
    return git_run(git,
                   TEXTS("diff-tree", "-r", "-z", "--diff-filter=A", "--stdin", "--root", "-c",
                         "--no-commit-id"),
                   commits.data, diff, err);
}

/* Returns whether something is in the way of a new file, and shortens `path` to name it. */
static bool is_occupied(const struct repository *repository, char *path, bool is_submodule)
{
    for (char *end = strchrnul(path, '/');; end = strchrnul(end + 1, '/')) {
        AUTO_FREE char *absolute = xasprintf("%s/%.*s", repository->top, (int)(end - path), path);
        struct stat status;

        if (lstat(absolute, &status) < 0)
            return false;
        if (!S_ISDIR(status.st_mode)) {
            *end = '\0';
            return true;
        }
        if (!*end)
            return !is_submodule;
    }
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void sort_without_duplicates(struct list *paths)
{
    AUTO_OWNING_LIST struct list all = *paths;

    *paths = (struct list){0};
    if (all.count > 0)
        qsort(all.items, all.count, sizeof(*all.items), compare_paths);
    for (size_t i = 0; i < all.count; i++)
        if (i == 0 || !text_equal(all.items[i], all.items[i - 1]))
            list_add(paths, xstrdup(all.items[i]));
}

static int add_ignored(const struct repository *repository, const struct list *occupied,
                       size_t first, struct list *paths, struct error *err)
{
    AUTO_OWNING_LIST struct list arguments = {0};
    AUTO_BUFFER struct buffer found = {0};

    list_add_copies(&arguments,
                    TEXTS("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"));
    for (size_t i = first; i < occupied->count && i < first + MAX_PATHS_PER_COMMAND; i++)
        list_add_format(&arguments, ":(literal)%s", (char *)occupied->items[i]);
    TRY(git_run(&repository->git, list_array(&arguments), NULL, &found, err));
    while (found.length > 0) {
        AUTO_FREE char *path = git_next_item(&found, '\0');

        list_add_format(paths, "%s%s", repository->path, path);
    }
    return 0;
}

int ignored_find_replaced(const struct repository *repository, struct oid own_head,
                          const struct quarantine *received, struct list *paths, struct error *err)
{
    AUTO_OWNING_LIST struct list occupied = {0};
    AUTO_BUFFER struct buffer diff = {0};

    TRY(list_added(received, own_head, &diff, err));
    while (diff.length > 0) {
        AUTO_FREE char *modes = git_next_item(&diff, '\0');
        AUTO_FREE char *path = git_next_item(&diff, '\0');

        if (path && is_occupied(repository, path, strstr(modes, " " SUBMODULE_MODE " ")))
            list_add(&occupied, TAKE(path));
    }
    sort_without_duplicates(&occupied);
    for (size_t first = 0; first < occupied.count; first += MAX_PATHS_PER_COMMAND)
        TRY(add_ignored(repository, &occupied, first, paths, err));
    return 0;
}
