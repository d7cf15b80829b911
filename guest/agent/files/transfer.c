#include "guest/agent/files/transfer.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "guest/agent/files/entry.h"
#include "guest/agent/files/location.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/os/file.h"
#include "lib/text.h"

/* A batch lets the agent's other work run after this many files. */
#define FILES_PER_YIELD 32

/*
 * A file being written. Where possible `fd` is an unnamed temporary file, so that an interrupted
 * upload changes nothing. If neither `replaces` nor `original` is set, the write is in place.
 */
struct upload {
    int fd;
    char *replaces; /* the path that the temporary file will get, or NULL */
    int original;   /* the file that the temporary file will be copied into, or -1 */
};

/* Refuses FIFOs and devices, which could block the agent forever. Sets `*fd` only on success. */
static int open_regular(const char *path, int flags, int *fd, struct stat *status,
                        struct error *err)
{
    AUTO_CLOSE int opened = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);

    if (opened < 0 || fstat(opened, status) < 0)
        return fail_errno(err, "%s", path);
    if (S_ISDIR(status->st_mode))
        return fail_result(err, -EISDIR, "%s", path);
    if (!S_ISREG(status->st_mode))
        return fail(err, EINVAL, "%s is not a regular file", path);
    *fd = take_fd(&opened);
    return 0;
}

int serve_file_read(struct call *call, struct error *err)
{
    const struct file_read *request = call->request;
    AUTO_FREE char *data = xmalloc(CHUNK_SIZE);
    AUTO_LOCATION struct location location = {0};
    AUTO_CLOSE int fd = -1;
    int64_t sent = 0, wanted = request->length ?: INT64_MAX;
    struct stat status;

    TRY(location_resolve(call, request->place, &location, err));
    {
        AUTO_RESTORE_ROOT bool switched = user_switch(&location.user);
        TRY(open_regular(location.path, O_RDONLY, &fd, &status, err));
    }
    TRY(call_send_done(call, status.st_size, err));
    while (sent < wanted) {
        ssize_t length = pread(fd, data, MIN(CHUNK_SIZE, wanted - sent), request->offset + sent);

        if (length < 0)
            return fail_errno(err, "%s", location.path);
        if (length == 0)
            break;
        TRY(frame_send(call->stream, MESSAGE(chunk, .data = {data, length}), err));
        sent += length;
        if (length == CHUNK_SIZE)
            fiber_sleep(0);
    }
    return call_send_done(call, sent, err);
}

static void upload_done(struct upload *upload)
{
    release_fd(&upload->fd);
    release_fd(&upload->original);
    free(upload->replaces);
}

/*
 * Opens a temporary file that can replace `path` with the same owner and mode. Returns false if
 * that is impossible, as in /proc or for a file with other hard links.
 */
static bool open_temp_to_rename(struct upload *upload, const char *path, const struct stat *old)
{
    AUTO_FREE char *real = old ? realpath(path, NULL) : xstrdup(path);
    AUTO_FREE char *directory = xstrdup(real);
    AUTO_CLOSE int fd =
        real ? open(dirname(directory), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;

    if (fd < 0 || (old && (old->st_nlink > 1 || fchown(fd, old->st_uid, old->st_gid) < 0 ||
                           fchmod(fd, old->st_mode) < 0)))
        return false;
    *upload = (struct upload){take_fd(&fd), TAKE(real), -1};
    return true;
}

/* For a file that must keep its inode. If this returns true, it has taken ownership of `*old`. */
static bool open_temp_to_copy(struct upload *upload, const struct location *location, int *old)
{
    AUTO_FREE char *real = realpath(location->path, NULL);

    /*
     * Create it as root, because the user may be allowed to write the file but not its directory.
     */
    user_restore_root(NULL);
    int fd = real ? open(dirname(real), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
    user_switch(&location->user);

    if (fd >= 0)
        *upload = (struct upload){.fd = fd, .original = take_fd(old)};
    return fd >= 0;
}

static int upload_open(struct upload *upload, const struct location *location,
                       const struct file_write *request, struct error *err)
{
    AUTO_RESTORE_ROOT bool switched = user_switch(&location->user);
    AUTO_FREE char *directory = xstrdup(location->path);
    struct stat status;

    if (request->parents)
        TRY(directory_make(dirname(directory), 0777, err));
    if (!request->append && !request->in_place) {
        AUTO_CLOSE int old = -1;
        int result = open_regular(location->path, O_WRONLY, &old, &status, err);

        if (result < 0 && result != -ENOENT)
            return result;
        /* A dangling symbolic link is written through, in place. */
        if ((old >= 0 || lstat(location->path, &status) < 0) &&
            open_temp_to_rename(upload, location->path, old >= 0 ? &status : NULL))
            return 0;
        if (old >= 0 && open_temp_to_copy(upload, location, &old))
            return 0;
    }
    return open_regular(location->path, O_WRONLY | O_CREAT | (request->append ? O_APPEND : O_TRUNC),
                        &upload->fd, &status, err);
}

/* Allocates the space first, so that a full disk leaves the old content intact. */
static int copy_into_original(const struct upload *upload, struct error *err)
{
    off_t size = lseek(upload->fd, 0, SEEK_END), copied = 0;

    if (size > 0 && fallocate(upload->original, FALLOC_FL_KEEP_SIZE, 0, size) < 0 &&
        errno != EOPNOTSUPP)
        return fail_errno(err, "make room for the new content");
    while (copied < size)
        if (sendfile(upload->original, upload->fd, &copied, size - copied) <= 0)
            return fail_errno(err, "write the new content");
    return ftruncate(upload->original, size) < 0 ? fail_errno(err, "write the new content") : 0;
}

static int upload_finish(const struct upload *upload, struct error *err)
{
    if (upload->original >= 0)
        return copy_into_original(upload, err);
    if (!upload->replaces)
        return 0;

    AUTO_FREE char *directory = xstrdup(upload->replaces);
    AUTO_FREE char *temp_path = xasprintf("%s/.%s", dirname(directory), id_new("upload-").text);
    if (linkat(upload->fd, "", AT_FDCWD, upload->replaces, AT_EMPTY_PATH) == 0)
        return 0;
    if (errno == EEXIST && linkat(upload->fd, "", AT_FDCWD, temp_path, AT_EMPTY_PATH) == 0 &&
        rename(temp_path, upload->replaces) == 0)
        return 0;

    int result = fail_errno(err, "%s", upload->replaces);
    unlink(temp_path);
    return result;
}

/* After a failed write this still reads to the end, so that the host receives the error. */
static int receive_content(struct call *call, const struct location *location, int fd,
                           int64_t *written, struct error *err)
{
    AUTO_RECORD void *frame = NULL;
    int write_result = 0;

    for (;;) {
        TRY(frame_receive(call->stream, &frame, err));

        const struct chunk *chunk = RECORD_AS(chunk, frame);
        if (!chunk)
            break;
        if (write_result == 0)
            write_result = file_write_all(fd, chunk->data.data, chunk->data.length, err);
        *written += (int64_t)chunk->data.length;
    }
    TRY(frame_check(frame, TYPE(done), err));
    return write_result < 0 ? fail_result(err, write_result, "%s", location->path) : 0;
}

static int set_attributes(int fd, const struct location *location, const struct file_write *request,
                          struct error *err)
{
    AUTO_RESTORE_ROOT bool switched = user_switch(&location->user);

    if ((request->mode && fchmod(fd, request->mode & ACCESSPERMS) < 0) ||
        (request->place->as_root && fchown(fd, location->user.uid, location->user.gid) < 0))
        return fail_errno(err, "%s", location->path);
    return request->labels ? labels_replace(fd, request->labels, err) : 0;
}

static int upload_begin(struct upload *upload, const struct location *location,
                        const struct file_write *request, struct error *err)
{
    TRY(upload_open(upload, location, request, err));
    return set_attributes(upload->original >= 0 ? upload->original : upload->fd, location, request,
                          err);
}

int serve_file_write(struct call *call, struct error *err)
{
    const struct file_write *request = call->request;
    AUTO(upload_done) struct upload upload = {.fd = -1, .original = -1};
    AUTO_LOCATION struct location location = {0};

    TRY(location_resolve(call, request->place, &location, err));
    TRY(upload_begin(&upload, &location, request, err));
    TRY(call_send_done(call, 0, err));

    int64_t written = 0;
    TRY(receive_content(call, &location, upload.fd, &written, err));
    TRY(upload_finish(&upload, err));
    return frame_send(call->stream, MESSAGE(done, written, location.path), err);
}

static int write_whole_file(struct call *call, const struct whole_file *file, struct error *err)
{
    const struct file_write *request = file->write;
    AUTO(upload_done) struct upload upload = {.fd = -1, .original = -1};
    AUTO_LOCATION struct location location = {0};

    TRY(location_resolve(call, request->place, &location, err));
    TRY(upload_begin(&upload, &location, request, err));

    int result = file_write_all(upload.fd, file->data.data, file->data.length, err);
    return result < 0 ? fail_result(err, result, "%s", location.path) : upload_finish(&upload, err);
}

int serve_file_write_batch(struct call *call, struct error *err)
{
    const struct file_write_batch *request = call->request;
    int64_t count = 0;
    int result = 0;

    while (request->files[count] &&
           (result = write_whole_file(call, request->files[count], err)) == 0)
        if (++count % FILES_PER_YIELD == 0)
            fiber_sleep(0);
    TRY(call_send_done(call, count, err));
    return result;
}
