#include "services/snapshots/reader/diff.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/text.h"
#include "schemas/codec/frame.h"

struct comparison {
    struct session *session;
    const char *after; /* paths up to this one were reported on an earlier page */
    int64_t changes_left;
};

/* Compares paths in the order of a depth-first walk, where "a/b" comes before "a.b". */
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

/* The two files have the same size. Ranges that are holes in both are skipped. */
static int compare_content(const struct file *old, const struct file *new, bool *differs,
                           struct error *err)
{
    static char before[CHUNK_SIZE], now[CHUNK_SIZE];
    AUTO_CONTENT ext2_file_t old_content = NULL;
    AUTO_CONTENT ext2_file_t new_content = NULL;
    int64_t offset = 0;
    size_t length = 0, old_length;

    TRY(content_open(old, &old_content, err));
    TRY(content_open(new, &new_content, err));
    do {
        offset += (int64_t)length;
        offset = MIN(file_next_data(old, offset), file_next_data(new, offset));
        TRY(content_read(old_content, offset, before, sizeof(before), &old_length, err));
        TRY(content_read(new_content, offset, now, sizeof(now), &length, err));
    } while (length > 0 && memcmp(before, now, length) == 0);
    *differs = length > 0;
    return 0;
}

static int compare_targets(const struct file *old, const struct file *new, bool *differs,
                           struct error *err)
{
    AUTO_FREE char *before = NULL;
    AUTO_FREE char *now = NULL;

    TRY(link_read(old, &before, err));
    TRY(link_read(new, &now, err));
    *differs = !text_equal(before, now);
    return 0;
}

/* As in git, a different timestamp alone is not a change. */
static int compare_files(const struct file *old, const struct file *new, bool *differs,
                         struct error *err)
{
    const struct ext2_inode_large *before = &old->inode, *now = &new->inode;

    *differs = before->i_mode != now->i_mode || inode_uid(*before) != inode_uid(*now) ||
               inode_gid(*before) != inode_gid(*now);
    if (*differs)
        return 0;
    if (S_ISLNK(now->i_mode))
        return compare_targets(old, new, differs, err);
    /*
     * Every write updates the inode's nanosecond ctime, so identical inodes mean identical content.
     */
    if (!S_ISREG(now->i_mode) || memcmp(before, now, sizeof(*now)) == 0)
        return 0;
    *differs = file_size(old) != file_size(new);
    return *differs ? 0 : compare_content(old, new, differs, err);
}

static int report_if_changed(struct comparison *comparison, const struct file *old,
                             const struct file *new, bool has_children, struct error *err)
{
    struct session *session = comparison->session;
    const char *change = old->number ? "removed" : "added";
    /* An added or removed directory is reported through its files, unless it is empty. */
    bool changed = !has_children;

    if (old->number && new->number) {
        change = "modified";
        TRY(compare_files(old, new, &changed, err));
    }
    if (!changed)
        return 0;
    comparison->changes_left--;
    return frame_send(session->stream, MESSAGE(file_change, session->path, change), err);
}

static int child_file(const struct file *directory, const struct directory_entry *child,
                      struct file *file, struct error *err)
{
    *file = (struct file){0};
    return child ? disk_read_inode(directory->disk, child->number, file, err) : 0;
}

/* Compares two trees recursively. Either file has the inode number 0 if it does not exist. */
static int compare(struct comparison *comparison, const struct file *old, const struct file *new,
                   struct error *err)
{
    struct session *session = comparison->session;
    bool reported = comparison->after && compare_paths(session->path, comparison->after) <= 0;
    AUTO_OWNING_LIST struct list old_children = {0};
    AUTO_OWNING_LIST struct list new_children = {0};
    size_t length = strlen(session->path);

    if (reported && !is_within(comparison->after, session->path))
        return 0;
    if (S_ISDIR(old->inode.i_mode))
        TRY(directory_read(old, &old_children, err));
    if (S_ISDIR(new->inode.i_mode))
        TRY(directory_read(new, &new_children, err));
    if (!reported)
        TRY(report_if_changed(comparison, old, new, old_children.count + new_children.count > 0,
                              err));

    const struct directory_entry *const *before = list_array(&old_children);
    const struct directory_entry *const *now = list_array(&new_children);
    while ((*before || *now) && comparison->changes_left > 0) {
        int order = !*before ? 1 : !*now ? -1 : strcmp((*before)->name, (*now)->name);
        struct file old_child, new_child;

        TRY(session_enter_child(session, length, order <= 0 ? (*before)->name : (*now)->name, err));
        TRY(child_file(old, order <= 0 ? *before++ : NULL, &old_child, err));
        TRY(child_file(new, order >= 0 ? *now++ : NULL, &new_child, err));
        TRY(compare(comparison, &old_child, &new_child, err));
    }
    return 0;
}

static int resolve_if_exists(struct disk *disk, const char *path, struct file *file,
                             struct error *err)
{
    int result = path_resolve(disk, NULL, path, KEEP_LINK, file, err);

    if (result < 0)
        *file = (struct file){0};
    return result == -ENOENT || result == -ENOTDIR ? 0 : result;
}

int serve_diff(struct session *session, struct error *err)
{
    static struct disk *other;
    const struct file_diff *request = session->request;
    struct comparison comparison = {session, request->after, request->limit};
    struct file old, new;

    if (!other)
        TRY(disk_open(session->other_disk_fd, &other, err));
    TRY(session_set_path(session, request->place, err));
    TRY(resolve_if_exists(session->disk, session->path, &old, err));
    TRY(resolve_if_exists(other, session->path, &new, err));
    if (!old.number && !new.number)
        return fail(err, ENOENT, "%s is in neither snapshot", session->path);
    TRY(compare(&comparison, &old, &new, err));
    return frame_send(session->stream, MESSAGE(done), err);
}
