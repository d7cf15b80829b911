#include "services/snapshots/reader/browse.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/alloc.h"

static int send_entry(struct visit *visit, const char *path, const struct file *file,
                      struct error *err)
{
    AUTO_FREE char *target = NULL;

    if (S_ISLNK(file->inode.i_mode))
        TRY(file_target(file, &target, err));
    return frame_send(visit->stream,
                      MESSAGE(file_entry, .path = path, .mode = file->inode.i_mode,
                              .size = file_size(file), .uid = (uint32_t)inode_uid(file->inode),
                              .gid = (uint32_t)inode_gid(file->inode),
                              .links = file->inode.i_links_count,
                              .modified_us = file_modified_us(file), .target = target),
                      err);
}

static int find(struct visit *visit, const struct place *place, enum last_link last,
                struct file *file, struct error *err)
{
    TRY(visit_place(visit, place, err));
    return path_find(visit->disk, &visit->user, visit->path, last, file, err);
}

int browse_stat(struct visit *visit, struct error *err)
{
    const struct file_stat *request = visit->request;
    struct file file;

    TRY(find(visit, request->place, KEEP_LINK, &file, err));
    return send_entry(visit, visit->path, &file, err);
}

static int list(struct visit *visit, const struct file *directory, int64_t depth, int64_t *count,
                struct error *err)
{
    const struct file_list *request = visit->request;
    AUTO_OWNING_LIST struct list children = {0};
    size_t length = strlen(visit->path);

    /* What is closed to this user spoils no listing around it. */
    if (!user_may(&visit->user, directory, R_OK | X_OK))
        return 0;
    TRY(file_children(directory, &children, err));
    for (size_t i = 0; i < children.count; i++) {
        const struct child *child = children.items[i];
        struct file file;

        if (++*count > request->limit)
            return fail(err, E2BIG, "there are more than %ld entries; list less at a time",
                        request->limit);
        TRY(visit_child(visit, length, child->name, err));
        TRY(disk_file(visit->disk, child->number, &file, err));
        TRY(send_entry(visit, visit->path, &file, err));
        if (S_ISDIR(file.inode.i_mode) && depth > 1)
            TRY(list(visit, &file, depth - 1, count, err));
    }
    return 0;
}

int browse_list(struct visit *visit, struct error *err)
{
    const struct file_list *request = visit->request;
    struct file directory;
    int64_t count = 0;

    TRY(find(visit, request->place, FOLLOW_LINK, &directory, err));
    if (!S_ISDIR(directory.inode.i_mode))
        return fail_result(err, -ENOTDIR, "%s", visit->path);
    if (!user_may(&visit->user, &directory, R_OK))
        return fail_result(err, -EACCES, "%s", visit->path);
    TRY(list(visit, &directory, request->depth, &count, err));
    return frame_send(visit->stream, MESSAGE(done, count), err);
}

/* Returns how many bytes it has sent. */
static int64_t send_content(struct visit *visit, const struct file *file, int64_t offset,
                            int64_t most, bool with_holes, struct error *err)
{
    static char data[CHUNK_SIZE], zeros[CHUNK_SIZE];
    AUTO_CONTENT ext2_file_t content = NULL;
    int64_t sent = 0, hole = 0;
    int length;

    TRY(content_open(file, &content, err));
    do {
        TRY(length = content_read(content, offset + sent, data, MIN(CHUNK_SIZE, most - sent), err));
        sent += length;
        if (with_holes && length > 0 && memcmp(data, zeros, length) == 0) {
            int64_t unread = file_next_data(file, offset + sent) - (offset + sent);

            hole += length + unread;
            sent += unread;
            continue;
        }
        if (hole > 0)
            TRY(frame_send(visit->stream, MESSAGE(file_hole, hole), err));
        hole = 0;
        if (length > 0)
            TRY(frame_send(visit->stream, MESSAGE(chunk, {data, length}), err));
    } while (length > 0);
    return sent;
}

int browse_read(struct visit *visit, struct error *err)
{
    const struct file_read *request = visit->request;
    struct file file;

    TRY(find(visit, request->place, FOLLOW_LINK, &file, err));
    if (!user_may(&visit->user, &file, R_OK))
        return fail_result(err, -EACCES, "%s", visit->path);
    if (S_ISDIR(file.inode.i_mode))
        return fail_result(err, -EISDIR, "%s", visit->path);
    if (!S_ISREG(file.inode.i_mode))
        return fail(err, EINVAL, "%s is not a regular file", visit->path);
    TRY(frame_send(visit->stream, MESSAGE(done, file_size(&file)), err));

    int64_t sent =
        send_content(visit, &file, request->offset, request->length ?: INT64_MAX, false, err);
    return sent < 0 ? failed(err) : frame_send(visit->stream, MESSAGE(done, sent), err);
}

static bool is_exportable(const struct file *file)
{
    return S_ISREG(file->inode.i_mode) || S_ISDIR(file->inode.i_mode) ||
           S_ISLNK(file->inode.i_mode);
}

static int export(struct visit *visit, const struct file *file, struct error *err)
{
    AUTO_OWNING_LIST struct list children = {0};
    size_t length = strlen(visit->path);

    TRY(send_entry(visit, visit->path, file, err));
    if (S_ISREG(file->inode.i_mode) && send_content(visit, file, 0, INT64_MAX, true, err) < 0)
        return failed(err);
    if (S_ISDIR(file->inode.i_mode))
        TRY(file_children(file, &children, err));
    for (size_t i = 0; i < children.count; i++) {
        const struct child *child = children.items[i];
        struct file inner;

        TRY(visit_child(visit, length, child->name, err));
        TRY(disk_file(visit->disk, child->number, &inner, err));
        if (is_exportable(&inner))
            TRY(export(visit, &inner, err));
    }
    return 0;
}

int browse_export(struct visit *visit, struct error *err)
{
    const struct file_export *request = visit->request;
    struct file file;

    TRY(visit_place(visit, request->place, err));
    TRY(path_find(visit->disk, NULL, visit->path, KEEP_LINK, &file, err));
    if (!is_exportable(&file))
        return fail(err, EINVAL, "%s is not a file, a directory or a link", visit->path);
    if (file.number == EXT2_ROOT_INO)
        return fail(err, EINVAL, "to restore the whole disk, roll back");
    TRY(export(visit, &file, err));
    return frame_send(visit->stream, MESSAGE(done), err);
}
