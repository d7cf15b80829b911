#include "services/snapshots/reader/browse.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/alloc.h"

static int send_entry(struct session *session, const char *path, const struct file *file,
                      struct error *err)
{
    AUTO_FREE char *target = NULL;

    if (S_ISLNK(file->inode.i_mode))
        TRY(link_read(file, &target, err));
    return frame_send(session->stream,
                      MESSAGE(file_entry, .path = path, .mode = file->inode.i_mode,
                              .size = file_size(file), .uid = (uint32_t)inode_uid(file->inode),
                              .gid = (uint32_t)inode_gid(file->inode),
                              .links = file->inode.i_links_count,
                              .modified_us = file_modified_us(file), .target = target),
                      err);
}

static int resolve(struct session *session, const struct place *place, enum last_link last,
                   struct file *file, struct error *err)
{
    TRY(session_set_path(session, place, err));
    return path_resolve(session->disk, &session->user, session->path, last, file, err);
}

int serve_stat(struct session *session, struct error *err)
{
    const struct file_stat *request = session->request;
    struct file file;

    TRY(resolve(session, request->place, KEEP_LINK, &file, err));
    return send_entry(session, session->path, &file, err);
}

static int list_directory(struct session *session, const struct file *directory, int64_t depth,
                          int64_t *count, struct error *err)
{
    const struct file_list *request = session->request;
    AUTO_OWNING_LIST struct list children = {0};
    size_t length = strlen(session->path);

    /* Skip a directory that the user cannot read, rather than failing the whole listing. */
    if (!user_can_access(&session->user, directory, R_OK | X_OK))
        return 0;
    TRY(directory_read(directory, &children, err));
    for (size_t i = 0; i < children.count; i++) {
        const struct directory_entry *child = children.items[i];
        struct file file;

        if (++*count > request->limit)
            return fail(err, E2BIG, "there are more than %ld entries; list less at a time",
                        request->limit);
        TRY(session_enter_child(session, length, child->name, err));
        TRY(disk_read_inode(session->disk, child->number, &file, err));
        TRY(send_entry(session, session->path, &file, err));
        if (S_ISDIR(file.inode.i_mode) && depth > 1)
            TRY(list_directory(session, &file, depth - 1, count, err));
    }
    return 0;
}

int serve_list(struct session *session, struct error *err)
{
    const struct file_list *request = session->request;
    struct file directory;
    int64_t count = 0;

    TRY(resolve(session, request->place, FOLLOW_LINK, &directory, err));
    if (!S_ISDIR(directory.inode.i_mode))
        return fail_result(err, -ENOTDIR, "%s", session->path);
    if (!user_can_access(&session->user, &directory, R_OK))
        return fail_result(err, -EACCES, "%s", session->path);
    TRY(list_directory(session, &directory, request->depth, &count, err));
    return frame_send(session->stream, MESSAGE(done, count), err);
}

/*
 * Sends part of a file as `chunk` frames, and sets `total` to the number of bytes covered. If
 * `with_holes` is set, runs of zeros are sent as `file_hole` frames.
 */
static int send_content(struct session *session, const struct file *file, int64_t offset,
                        int64_t max_length, bool with_holes, int64_t *total, struct error *err)
{
    static char data[CHUNK_SIZE], zeros[CHUNK_SIZE];
    AUTO_CONTENT ext2_file_t content = NULL;
    int64_t sent = 0, hole = 0;
    size_t length;

    TRY(content_open(file, &content, err));
    do {
        TRY(content_read(content, offset + sent, data, MIN(CHUNK_SIZE, max_length - sent), &length,
                         err));
        sent += (int64_t)length;
        if (with_holes && length > 0 && memcmp(data, zeros, length) == 0) {
            int64_t skipped = file_next_data(file, offset + sent) - (offset + sent);

            hole += (int64_t)length + skipped;
            sent += skipped;
            continue;
        }
        if (hole > 0)
            TRY(frame_send(session->stream, MESSAGE(file_hole, hole), err));
        hole = 0;
        if (length > 0)
            TRY(frame_send(session->stream, MESSAGE(chunk, {data, length}), err));
    } while (length > 0);
    *total = sent;
    return 0;
}

int serve_read(struct session *session, struct error *err)
{
    const struct file_read *request = session->request;
    struct file file;

    TRY(resolve(session, request->place, FOLLOW_LINK, &file, err));
    if (!user_can_access(&session->user, &file, R_OK))
        return fail_result(err, -EACCES, "%s", session->path);
    if (S_ISDIR(file.inode.i_mode))
        return fail_result(err, -EISDIR, "%s", session->path);
    if (!S_ISREG(file.inode.i_mode))
        return fail(err, EINVAL, "%s is not a regular file", session->path);
    TRY(frame_send(session->stream, MESSAGE(done, file_size(&file)), err));

    int64_t sent;
    TRY(send_content(session, &file, request->offset, request->length ?: INT64_MAX, false, &sent,
                     err));
    return frame_send(session->stream, MESSAGE(done, sent), err);
}

static bool is_exportable(const struct file *file)
{
    return S_ISREG(file->inode.i_mode) || S_ISDIR(file->inode.i_mode) ||
           S_ISLNK(file->inode.i_mode);
}

static int export_tree(struct session *session, const struct file *file, struct error *err)
{
    AUTO_OWNING_LIST struct list children = {0};
    size_t length = strlen(session->path);
    int64_t sent;

    TRY(send_entry(session, session->path, file, err));
    if (S_ISREG(file->inode.i_mode))
        TRY(send_content(session, file, 0, INT64_MAX, true, &sent, err));
    if (S_ISDIR(file->inode.i_mode))
        TRY(directory_read(file, &children, err));
    for (size_t i = 0; i < children.count; i++) {
        const struct directory_entry *child = children.items[i];
        struct file child_file;

        TRY(session_enter_child(session, length, child->name, err));
        TRY(disk_read_inode(session->disk, child->number, &child_file, err));
        if (is_exportable(&child_file))
            TRY(export_tree(session, &child_file, err));
    }
    return 0;
}

int serve_export(struct session *session, struct error *err)
{
    const struct file_export *request = session->request;
    struct file file;

    TRY(session_set_path(session, request->place, err));
    TRY(path_resolve(session->disk, NULL, session->path, KEEP_LINK, &file, err));
    if (!is_exportable(&file))
        return fail(err, EINVAL, "%s is not a file, a directory or a link", session->path);
    if (file.number == EXT2_ROOT_INO)
        return fail(err, EINVAL, "to restore the whole disk, roll back");
    TRY(export_tree(session, &file, err));
    return frame_send(session->stream, MESSAGE(done), err);
}
