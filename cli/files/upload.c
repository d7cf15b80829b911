/* Writes the archive that unpack.sh describes. */
#include "cli/files/upload.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "cli/files/unpacker.h"
#include "lib/alloc.h"
#include "lib/map.h"
#include "lib/os/file.h"

#define ROOT_NAME "new"
#define PART_SIZE MIB(1)

/* An archive, and those of its bytes that have not been sent yet. */
struct tar {
    struct archive *archive;
    struct buffer bytes;
};

struct upload {
    struct unpacker *unpacker;
    struct tar tree, times;
    struct map directories; /* the content of each mode-OCTAL, in a `struct buffer` */
    struct map first_names; /* of the files that have several hard links, by device and inode */
    bool contents_only, skipped_unreadable;
};

int upload_stream(const struct remote *remote, FILE *file, const char *to, struct error *err)
{
    AUTO_FREE char *path = remote_content_url(remote, to);

    return client_call((struct api_request){"PUT", path, .upload_file = file}, err);
}

static la_ssize_t append_bytes(struct archive *archive UNUSED, void *bytes, const void *data,
                               size_t length)
{
    buffer_append(bytes, data, length);
    return (la_ssize_t)length;
}

/* GNU's format takes names of any length and encoding, and BusyBox reads it. */
static int tar_open(struct tar *tar, struct error *err)
{
    tar->archive = check_allocation(archive_write_new());
    if (archive_write_set_format_gnutar(tar->archive) != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(tar->archive, 0) != ARCHIVE_OK ||
        archive_write_open(tar->archive, &tar->bytes, NULL, append_bytes, NULL) != ARCHIVE_OK)
        return fail(err, EIO, "start an archive: %s", archive_error_string(tar->archive));
    return 0;
}

static void tar_done(struct tar *tar)
{
    archive_write_free(tar->archive);
    buffer_done(&tar->bytes);
}

/* `link` is a symbolic link's target, an earlier name of a regular file, or NULL. */
static int add_header(struct tar *tar, const char *name, const struct stat *status,
                      const char *link, struct error *err)
{
    if (!tar->archive)
        TRY(tar_open(tar, err));

    struct archive_entry *entry = check_allocation(archive_entry_new());
    archive_entry_set_pathname(entry, name);
    /* A file gets another owner, whose rights a set-id bit must not hand out. */
    archive_entry_set_mode(entry, S_ISDIR(status->st_mode)
                                      ? status->st_mode
                                      : status->st_mode & ~(mode_t)(S_ISUID | S_ISGID));
    archive_entry_set_mtime(entry, MAX(status->st_mtime, 0), 0);
    archive_entry_set_size(entry, S_ISREG(status->st_mode) && !link ? status->st_size : 0);
    if (link)
        (S_ISLNK(status->st_mode) ? archive_entry_set_symlink : archive_entry_set_hardlink)(entry,
                                                                                            link);

    int result = archive_write_header(tar->archive, entry);
    archive_entry_free(entry);
    if (result != ARCHIVE_OK)
        return fail(err, EIO, "%s: %s", name, archive_error_string(tar->archive));
    return 0;
}

/* Sends the pending bytes if there are at least `minimum`. */
static int send_pending(struct upload *upload, size_t minimum, struct error *err)
{
    struct buffer *pending = &upload->tree.bytes;

    TRY(copy_check_interrupted(err));
    if (pending->length < minimum)
        return 0;
    TRY(unpacker_write(upload->unpacker, buffer_bytes(pending), err));
    buffer_consume(pending, pending->length);
    return 0;
}

static int add_data(struct upload *upload, struct bytes data, struct error *err)
{
    if (data.length && archive_write_data(upload->tree.archive, data.data, data.length) < 0)
        return fail(err, EIO, "%s", archive_error_string(upload->tree.archive));
    return send_pending(upload, PART_SIZE, err);
}

static int add_content(struct upload *upload, int fd, const char *from, off_t size,
                       struct error *err)
{
    static char data[KIB(64)];

    for (ssize_t length; size > 0; size -= length) {
        length = read(fd, data, MIN(sizeof(data), (size_t)size));
        if (length < 0)
            return fail_errno(err, "%s", from);
        if (length == 0)
            return fail(err, EIO, "%s became shorter while it was being copied", from);
        TRY(add_data(upload, (struct bytes){data, length}, err));
    }
    return 0;
}

static int add_file(struct upload *upload, const char *from, const char *name,
                    const struct stat *status, struct error *err)
{
    char inode[48];
    const char *first_name =
        map_get(&upload->first_names, FORMAT(inode, "%lx:%lx", status->st_dev, status->st_ino));
    AUTO_CLOSE int fd = open(from, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail_errno(err, "%s", from);
    TRY(add_header(&upload->tree, name, status, first_name, err));
    if (first_name)
        return 0;
    if (status->st_nlink > 1)
        map_put(&upload->first_names, inode, xstrdup(name));
    return add_content(upload, fd, from, status->st_size, err);
}

static int add_link(struct upload *upload, const char *from, const char *name,
                    const struct stat *status, struct error *err)
{
    char target[PATH_MAX] = "";

    if (readlink(from, target, sizeof(target) - 1) < 0)
        return fail_errno(err, "%s", from);
    return add_header(&upload->tree, name, status, target, err);
}

/* A directory gets its mode and time last. BusyBox's tar would set the mode only for root. */
static int remember_directory(struct upload *upload, const char *name, const struct stat *status,
                              struct error *err)
{
    AUTO_FREE char *path = xasprintf(".%s/", text_after(name, ROOT_NAME));
    char list_name[16];
    struct buffer *list =
        map_get(&upload->directories, FORMAT(list_name, "mode-%04o", status->st_mode & ALLPERMS));

    if (!list)
        map_put(&upload->directories, list_name, list = NEW(struct buffer));
    buffer_append(list, path, strlen(path) + 1);
    return add_header(&upload->times, path, status, NULL, err);
}

static int add_directory(struct upload *upload, const char *from, const char *name,
                         const struct stat *status, struct error *err);

static int add_child(struct upload *upload, const char *from, const char *name, struct error *err)
{
    struct stat status;

    if (lstat(from, &status) < 0)
        return fail_errno(err, "%s", from);
    if (S_ISREG(status.st_mode))
        return add_file(upload, from, name, &status, err);
    if (S_ISLNK(status.st_mode))
        return add_link(upload, from, name, &status, err);
    if (S_ISDIR(status.st_mode))
        return add_directory(upload, from, name, &status, err);
    copy_warn("skipping the special file %s", from);
    return 0;
}

static int add_directory(struct upload *upload, const char *from, const char *name,
                         const struct stat *status, struct error *err)
{
    AUTO_OWNING_LIST struct list children = {0};
    struct stat writable = *status;

    writable.st_mode |= S_IRWXU;
    TRY(directory_list(from, &children, err));
    TRY(add_header(&upload->tree, name, &writable, NULL, err));
    for (size_t i = 0; i < children.count; i++) {
        AUTO_FREE char *child_from = xasprintf("%s/%s", from, (char *)children.items[i]);
        AUTO_FREE char *child_name = xasprintf("%s/%s", name, (char *)children.items[i]);
        int result = add_child(upload, child_from, child_name, err);

        if (result < 0 && !copy_skip_unreadable(err, &upload->skipped_unreadable))
            return result;
        TRY(send_pending(upload, PART_SIZE, err));
    }
    if (upload->contents_only && text_equal(name, ROOT_NAME))
        return 0;
    return remember_directory(upload, name, status, err);
}

static int tar_close(struct tar *tar, struct error *err)
{
    if (archive_write_close(tar->archive) != ARCHIVE_OK)
        return fail(err, EIO, "end an archive: %s", archive_error_string(tar->archive));
    return 0;
}

static int add_buffer(struct upload *upload, const char *name, const struct buffer *content,
                      struct error *err)
{
    struct stat status = {.st_mode = S_IFREG | 0600, .st_size = (off_t)content->length};

    TRY(add_header(&upload->tree, name, &status, NULL, err));
    return add_data(upload, buffer_bytes(content), err);
}

static int send_archive(struct upload *upload, const char *from, const struct stat *status,
                        struct error *err)
{
    TRY((S_ISDIR(status->st_mode) ? add_directory : add_file)(upload, from, ROOT_NAME, status,
                                                              err));
    if (upload->times.archive) {
        TRY(tar_close(&upload->times, err));
        TRY(add_buffer(upload, "times.tar", &upload->times.bytes, err));
    }
    for (size_t i = 0; i < upload->directories.count; i++)
        TRY(add_buffer(upload, upload->directories.entries[i].key,
                       upload->directories.entries[i].content, err));
    TRY(add_header(&upload->tree, "complete", &(struct stat){.st_mode = S_IFREG}, NULL, err));
    TRY(tar_close(&upload->tree, err));
    return send_pending(upload, 0, err);
}

static void upload_done(struct upload *upload)
{
    struct buffer *list;
    char *name;

    /* Otherwise the library would pad an unfinished file to its full size, in memory. */
    if (upload->tree.archive)
        archive_write_fail(upload->tree.archive);
    tar_done(&upload->tree);
    tar_done(&upload->times);
    MAP_EACH (&upload->directories, list) {
        buffer_done(list);
        free(list);
    }
    map_done(&upload->directories);
    MAP_EACH (&upload->first_names, name)
        free(name);
    map_done(&upload->first_names);
}

/* A pipe has no size, and a file in /proc or /sys has a made-up one. */
static bool has_known_size(const char *path, const struct stat *status)
{
    struct statfs file_system;

    return S_ISREG(status->st_mode) && statfs(path, &file_system) == 0 &&
           file_system.f_type != PROC_SUPER_MAGIC && file_system.f_type != SYSFS_MAGIC;
}

int upload_path(const struct remote *remote, const char *from, const char *to, bool contents_only,
                struct error *err)
{
    AUTO_UNPACKER struct unpacker unpacker = {remote};
    AUTO(upload_done) struct upload upload = {&unpacker, .contents_only = contents_only};
    struct error cleanup_error;
    struct stat status;

    if (stat(from, &status) < 0)
        return fail_errno(err, "%s", from);
    if (!S_ISDIR(status.st_mode) && !has_known_size(from, &status)) {
        AUTO_FCLOSE FILE *stream = fopen(from, "re");

        return stream ? upload_stream(remote, stream, to, err) : fail_errno(err, "%s", from);
    }

    client_catch_signals();
    TRY(unpacker_start(&unpacker, to, err));

    int result = send_archive(&upload, from, &status, err);
    if (result < 0 && result != -EPIPE) {
        if (unpacker_finish(&unpacker, &cleanup_error) == -ENOTCONN)
            copy_warn("%s", cleanup_error.message);
        return result;
    }
    TRY(unpacker_finish(&unpacker, err));
    return upload.skipped_unreadable ? fail(err, EACCES, NOT_ALL_COPIED) : 0;
}
