#include "lib/os/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define READ_SIZE KIB(16)
#define MAX_SMALL_FILE_SIZE KIB(64)
#define MAX_OPEN_DIRECTORIES 32

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

int file_read(const char *path, size_t limit, struct buffer *content, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail_errno(err, "%s", path);
    for (size_t total = 0; total <= limit;) {
        ssize_t length = read(fd, buffer_reserve(content, READ_SIZE), READ_SIZE);

        if (length < 0)
            return fail_errno(err, "%s", path);
        buffer_commit(content, length);
        if (length == 0)
            return 0;
        total += length;
    }
    return fail(err, EFBIG, "%s is larger than %zu bytes", path, limit);
}

char *file_read_line(const char *path)
{
    AUTO_BUFFER struct buffer content = {0};
    struct error err;

    if (file_read(path, MAX_SMALL_FILE_SIZE, &content, &err) < 0)
        return NULL;
    return xstrndup(content.data, strcspn(content.data, "\r\n"));
}

int64_t file_read_number(const char *path, const char *key)
{
    AUTO_BUFFER struct buffer content = {0};
    struct error err;

    if (file_read(path, MAX_SMALL_FILE_SIZE, &content, &err) < 0)
        return -1;
    for (char *rest = content.data, *line; (line = strsep(&rest, "\n"));) {
        const char *value = text_after(line, key);
        char *end;
        int64_t number = value ? strtoll(value, &end, 10) : -1;

        if (value && end != value)
            return number;
    }
    return -1;
}

int file_write_all(int fd, const void *data, size_t length, struct error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)data + done, length - done);

        if (written < 0 && errno != EINTR)
            return fail_errno(err, "write");
        done += written > 0 ? written : 0;
    }
    return 0;
}

int file_write_at(int fd, const void *data, size_t length, off_t offset, struct error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t written =
            pwrite(fd, (const char *)data + done, length - done, offset + (off_t)done);

        if (written < 0)
            return fail_errno(err, "write");
        done += written;
    }
    return 0;
}

int file_read_at(int fd, void *data, size_t length, off_t offset, struct error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = pread(fd, (char *)data + done, length - done, offset + (off_t)done);

        if (got < 0)
            return fail_errno(err, "read");
        if (got == 0) {
            memset((char *)data + done, 0, length - done);
            break;
        }
        done += got;
    }
    return 0;
}

int file_write_control(const char *path, const char *value, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

    if (fd < 0 || write(fd, value, strlen(value)) < 0)
        return fail_errno(err, "write %s to %s", value, path);
    return 0;
}

static int replace(const char *path, struct bytes content, mode_t mode, bool durably,
                   struct error *err)
{
    AUTO_FREE char *temporary = xasprintf("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);

    if (fd < 0)
        return fail_errno(err, "write %s", path);
    if (file_write_all(fd, content.data, content.length, err) < 0 || fchmod(fd, mode) < 0 ||
        (durably && fsync(fd) < 0) || rename(temporary, path) < 0) {
        int result = fail_errno(err, "write %s", path);

        unlink(temporary);
        return result;
    }
    return durably ? file_flush(dirname(temporary), err) : 0;
}

int file_replace(const char *path, struct bytes content, mode_t mode, struct error *err)
{
    return replace(path, content, mode, false, err);
}

int file_replace_durably(const char *path, struct bytes content, mode_t mode, struct error *err)
{
    return replace(path, content, mode, true, err);
}

int file_clone(const char *source, const char *destination, mode_t mode, int *fd, struct error *err)
{
    AUTO_CLOSE int from = open(source, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (from < 0)
        return fail_errno(err, "%s", source);

    AUTO_CLOSE int to = open(destination, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (to < 0 || fchmod(to, mode) < 0 || ioctl(to, FICLONE, from) < 0)
        return fail_errno(err, "clone %s to %s", source, destination);
    if (fd)
        *fd = take_fd(&to);
    return 0;
}

int file_copy_range(int from, int to, off_t start, off_t end, struct error *err)
{
    for (off_t source = start, destination = start; source < end;) {
        errno = ENODATA; /* the cause of an empty copy, which does not set errno */
        if (copy_file_range(from, &source, to, &destination, end - source, 0) <= 0)
            return fail_errno(err, "copy part of a file");
    }
    return 0;
}

int file_punch_hole(int fd, off_t offset, off_t length, struct error *err)
{
    if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length) < 0)
        return fail_errno(err, "make a hole");
    return 0;
}

int directory_make(const char *path, mode_t mode, struct error *err)
{
    struct stat status;

    if (mkdir(path, mode) == 0)
        return 0;
    if (errno == ENOENT && strchr(path, '/')) {
        AUTO_FREE char *copy = xstrdup(path);

        TRY(directory_make(dirname(copy), mode, err));
        if (mkdir(path, mode) == 0)
            return 0;
    }
    if (errno != EEXIST || stat(path, &status) < 0)
        return fail_errno(err, "%s", path);
    return S_ISDIR(status.st_mode) ? 0 : fail(err, ENOTDIR, "%s is not a directory", path);
}

int file_flush(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 || fsync(fd) < 0 ? fail_errno(err, "flush %s", path) : 0;
}

int directory_make_durably(const char *path, mode_t mode, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);
    const char *parent = dirname(copy);

    if (file_exists(path))
        return directory_make(path, mode, err);
    TRY(directory_make_durably(parent, mode, err));
    TRY(directory_make(path, mode, err));
    return file_flush(parent, err);
}

static int is_real_entry(const struct dirent *entry)
{
    return !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..");
}

int directory_list(const char *path, struct list *names, struct error *err)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_real_entry, alphasort);

    if (count < 0)
        return fail_errno(err, "%s", path);
    for (int i = 0; i < count; i++) {
        list_add(names, xstrdup(entries[i]->d_name));
        free(entries[i]);
    }
    return 0;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *position UNUSED)
{
    return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

int tree_remove(const char *path, struct error *err)
{
    if (nftw(path, remove_entry, MAX_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 &&
        errno != ENOENT)
        return fail_errno(err, "remove %s", path);
    return 0;
}
