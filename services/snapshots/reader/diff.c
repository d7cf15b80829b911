#include "services/snapshots/reader/diff.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/text.h"
#include "schemas/codec/frame.h"
#include "services/snapshots/reader/reader.h"

struct comparison {
    struct visit *visit;
    const char *after;
    int64_t room; /* for more changes */
};

/* In the order of a walk, where a directory's files come before any name that it begins. */
static int compare_paths(const char *left, const char *right)
{
    while (*left && *left == *right)
        left++, right++;
    return (*left == '/' ? 1 : 2 * (uint8_t)*left) - (*right == '/' ? 1 : 2 * (uint8_t)*right);
}

static bool is_within(const char *path, const char *directory)
{
    const char *rest = text_after(path, directory);

    return rest && (!*rest || *rest == '/' || rest[-1] == '/');
}

static int content_differs(const struct file *old, const struct file *new, struct error *err)
{
    static char before[CHUNK_SIZE], now[CHUNK_SIZE];
    AUTO_CONTENT ext2_file_t old_content = NULL;
    AUTO_CONTENT ext2_file_t new_content = NULL;
    int64_t offset = 0;
    int length = 0;

    TRY(content_open(old, &old_content, err));
    TRY(content_open(new, &new_content, err));
    do {
        offset = MIN(file_next_data(old, offset + length), file_next_data(new, offset + length));
        TRY(content_read(old_content, offset, before, sizeof(before), err));
        TRY(length = content_read(new_content, offset, now, sizeof(now), err));
    } while (length > 0 && memcmp(before, now, length) == 0);
    return length > 0;
}

static int target_differs(const struct file *old, const struct file *new, struct error *err)
{
    AUTO_FREE char *before = NULL;
    AUTO_FREE char *now = NULL;

    TRY(file_target(old, &before, err));
    TRY(file_target(new, &now, err));
    return !text_equal(before, now);
}

/* As in git, a new time alone is no change. */
static int differs(const struct file *old, const struct file *new, struct error *err)
{
    const struct ext2_inode_large *before = &old->inode, *now = &new->inode;

    if (before->i_mode != now->i_mode || inode_uid(*before) != inode_uid(*now) ||
        inode_gid(*before) != inode_gid(*now))
        return true;
    if (S_ISLNK(now->i_mode))
        return target_differs(old, new, err);
    /* No write leaves the inode, with its time of change in nanoseconds, as it was. */
    if (!S_ISREG(now->i_mode) || memcmp(before, now, sizeof(*now)) == 0)
        return false;
    return file_size(old) != file_size(new) ? true : content_differs(old, new, err);
}

static int report(struct comparison *comparison, const struct file *old, const struct file *new,
                  bool has_children, struct error *err)
{
    struct visit *visit = comparison->visit;
    /* A directory that has come or gone shows in its files, if it has any. */
    int changed = old->number && new->number ? differs(old, new, err) : !has_children;
    const char *change = !old->number ? "added" : !new->number ? "removed" : "modified";

    if (changed <= 0)
        return changed;
    comparison->room--;
    return frame_send(visit->stream, MESSAGE(file_change, visit->path, change), err);
}

static int child_file(const struct file *directory, const struct child *child, struct file *file,
                      struct error *err)
{
    *file = (struct file){0};
    return child ? disk_file(directory->disk, child->number, file, err) : 0;
}

/* Either may be no file. */
static int compare(struct comparison *comparison, const struct file *old, const struct file *new,
                   struct error *err)
{
    struct visit *visit = comparison->visit;
    bool reported = comparison->after && compare_paths(visit->path, comparison->after) <= 0;
    AUTO_OWNING_LIST struct list old_children = {0};
    AUTO_OWNING_LIST struct list new_children = {0};
    size_t length = strlen(visit->path);

    if (reported && !is_within(comparison->after, visit->path))
        return 0;
    if (S_ISDIR(old->inode.i_mode))
        TRY(file_children(old, &old_children, err));
    if (S_ISDIR(new->inode.i_mode))
        TRY(file_children(new, &new_children, err));
    if (!reported)
        TRY(report(comparison, old, new, old_children.count + new_children.count > 0, err));

    const struct child *const *before = list_array(&old_children);
    const struct child *const *now = list_array(&new_children);
    while ((*before || *now) && comparison->room > 0) {
        int order = !*before ? 1 : !*now ? -1 : strcmp((*before)->name, (*now)->name);
        struct file old_inner, new_inner;

        TRY(visit_child(visit, length, order <= 0 ? (*before)->name : (*now)->name, err));
        TRY(child_file(old, order <= 0 ? *before++ : NULL, &old_inner, err));
        TRY(child_file(new, order >= 0 ? *now++ : NULL, &new_inner, err));
        TRY(compare(comparison, &old_inner, &new_inner, err));
    }
    return 0;
}

static int find_if_there(struct disk *disk, const char *path, struct file *file, struct error *err)
{
    int result = path_find(disk, NULL, path, KEEP_LINK, file, err);

    if (result < 0)
        *file = (struct file){0};
    return result == -ENOENT || result == -ENOTDIR ? 0 : result;
}

int diff_serve(struct visit *visit, struct error *err)
{
    static struct disk *other;
    const struct file_diff *request = visit->request;
    struct comparison comparison = {visit, request->after, request->limit};
    struct file old, new;

    if (!other)
        TRY(disk_open(READER_OTHER_DISK_FD, &other, err));
    TRY(visit_place(visit, request->place, err));
    TRY(find_if_there(visit->disk, visit->path, &old, err));
    TRY(find_if_there(other, visit->path, &new, err));
    if (!old.number && !new.number)
        return fail(err, ENOENT, "%s is in neither snapshot", visit->path);
    TRY(compare(&comparison, &old, &new, err));
    return frame_send(visit->stream, MESSAGE(done), err);
}
