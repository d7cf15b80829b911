#include "cli/repo/changes.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define MAX_LISTED_COMMITS 10
#define MAX_LISTED_FILES 20
#define MAX_DETAIL_LENGTH 200

static void add_detail(struct changes *changes, const char *text)
{
    AUTO_FREE char *start = xstrndup(text, MAX_DETAIL_LENGTH);
    AUTO_FREE char *safe = text_printable(start);

    buffer_printf(&changes->details, "  %s\n", safe);
}

static int add_commits(struct changes *changes, const struct git *git, struct oid sent,
                       struct oid head, struct error *err)
{
    AUTO_FREE char *excluded = *sent.text ? xasprintf("^%s", sent.text) : NULL;
    AUTO_BUFFER struct buffer lines = {0};

    if (!*head.text || oid_equal(sent, head))
        return 0;
    TRY(git_run(git, TEXTS("rev-list", "--oneline", "--ignore-missing", head.text, excluded), NULL,
                &lines, err));
    while (lines.length > 0) {
        AUTO_FREE char *line = git_next_item(&lines, '\n');

        if (++changes->commits <= MAX_LISTED_COMMITS)
            add_detail(changes, line);
        else if (changes->commits == MAX_LISTED_COMMITS + 1)
            add_detail(changes, "...");
    }
    return 0;
}

/* `line` is INSERTIONS, DELETIONS and PATH with tabs between. A binary file has dashes. */
static void add_file(struct changes *changes, const char *prefix, char *line)
{
    const char *inserted = strsep(&line, "\t"), *deleted = strsep(&line, "\t");
    int64_t insertions = 0, deletions = 0;
    bool is_text = deleted && text_to_integer(inserted, 0, INT32_MAX, &insertions) &&
                   text_to_integer(deleted, 0, INT32_MAX, &deletions);
    AUTO_FREE char *detail =
        is_text ? xasprintf("%s%s  +%ld -%ld", prefix, line ?: "", insertions, deletions)
                : xasprintf("%s%s  binary", prefix, line ?: "");

    changes->insertions += insertions;
    changes->deletions += deletions;
    if (++changes->files <= MAX_LISTED_FILES)
        add_detail(changes, detail);
    else if (changes->files == MAX_LISTED_FILES + 1)
        add_detail(changes, "...");
}

static int add_files(struct changes *changes, const struct git *git, const char *prefix,
                     const struct work_state *sent, struct oid tree, struct error *err)
{
    struct oid base = sent->tree;
    AUTO_BUFFER struct buffer items = {0};

    if (!*base.text)
        base = git_resolve(git, sent->head.text, "tree");
    if (!*base.text)
        TRY(git_empty_tree(git, &base, err));
    TRY(git_run(git,
                TEXTS("diff-tree", "-r", "-z", "--raw", "--numstat", "--ignore-submodules=none",
                      base.text, tree.text),
                NULL, &items, err));
    while (items.length > 0) {
        AUTO_FREE char *item = git_next_item(&items, '\0');

        if (*item != ':') {
            add_file(changes, prefix, item);
            continue;
        }

        /* A raw item starts with the old and the new mode, and the next item is its path. */
        AUTO_FREE char *path = git_next_item(&items, '\0');
        if (path && text_after(strchr(item, ' '), " " SUBMODULE_MODE))
            list_add_format(&changes->submodules, "%s%s/", prefix, path);
    }
    return 0;
}

int changes_add(struct changes *changes, const struct git *git, const char *prefix,
                const struct work_state *sent, const struct work_state *now, struct error *err)
{
    TRY(add_commits(changes, git, sent->head, now->head, err));
    return add_files(changes, git, prefix, sent, now->tree, err);
}

char *changes_describe(const struct changes *changes)
{
    struct buffer text = {0};

    if (changes->commits == 0 && changes->files == 0)
        return xstrdup("no changes");
    if (changes->commits > 0)
        buffer_printf(&text, "%ld commit%s, ", changes->commits, changes->commits == 1 ? "" : "s");
    buffer_printf(&text, "%ld file%s changed, +%ld -%ld", changes->files,
                  changes->files == 1 ? "" : "s", changes->insertions, changes->deletions);
    return buffer_take_text(&text);
}

void changes_done(struct changes *changes)
{
    buffer_done(&changes->details);
    list_done_owning(&changes->submodules);
}
