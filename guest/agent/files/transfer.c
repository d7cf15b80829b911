#include "guest/agent/files/transfer.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "guest/agent/files/entry.h"
#include "guest/agent/files/operations.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/os/file.h"
#include "lib/text.h"

/*
 * A file being written. A draft has no name until it is whole, so a broken upload leaves nothing.
 */
struct upload {
    int fd;
    char *replaces; /* the path that a draft will take, if it can */
    int original;   /* otherwise the file that it will be copied into; -1 when writing in place */
};

/* Opening a FIFO or a device could hold the agent up for good. Returns the descriptor. */
static int open_regular(const char *path, int flags, struct stat *status, struct error *err)
{
    AUTO_CLOSE int fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);

    if (fd < 0 || fstat(fd, status) < 0)
        return fail_errno(err, "%s", path);
    if (S_ISDIR(status->st_mode))
        return fail_result(err, -EISDIR, "%s", path);
    return S_ISREG(status->st_mode) ? take_fd(&fd)
                                    : fail(err, EINVAL, "%s is not a regular file", path);
}

int serve_file_read(struct call *call, struct error *err)
{
    const struct file_read *request = call->request;
    AUTO_FREE char *data = xmalloc(CHUNK_SIZE);
    AUTO_SITE struct site site = {0};
    AUTO_CLOSE int fd = -1;
    int64_t sent = 0, wanted = request->length ?: INT64_MAX;
    struct stat status;

    TRY(site_find(call, request->place, &site, err));
    {
        AUTO_ACT bool acting = user_act_as(&site.user);
        TRY(fd = open_regular(site.path, O_RDONLY, &status, err));
    }
    TRY(call_done(call, status.st_size, err));
    while (sent < wanted) {
        ssize_t length = pread(fd, data, MIN(CHUNK_SIZE, wanted - sent), request->offset + sent);

        if (length < 0)
            return fail_errno(err, "%s", site.path);
        if (length == 0)
            break;
        TRY(frame_send(call->stream, MESSAGE(chunk, .data = {data, length}), err));
        sent += length;
        if (length == CHUNK_SIZE)
            fiber_sleep(0);
    }
    return call_done(call, sent, err);
}

static void upload_done(struct upload *upload)
{
    release_fd(&upload->fd);
    release_fd(&upload->original);
    free(upload->replaces);
}

/*
 * A draft that can take the place of `path` unnoticed; false where there can be none, as in /proc.
 */
static bool open_draft(struct upload *upload, const char *path, const struct stat *old)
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

/* For a file that must stay the same file, as one with other hard links. Takes `old`. */
static bool open_draft_to_copy(struct upload *upload, const struct site *site, int *old)
{
    AUTO_FREE char *real = realpath(site->path, NULL);

    /* As root, since the user may be allowed to write the file and not its directory. */
    user_stop_acting(NULL);
    int fd = real ? open(dirname(real), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
    user_act_as(&site->user);

    if (fd >= 0)
        *upload = (struct upload){.fd = fd, .original = take_fd(old)};
    return fd >= 0;
}

static int upload_open(struct upload *upload, const struct site *site,
                       const struct file_write *request, struct error *err)
{
    AUTO_ACT bool acting = user_act_as(&site->user);
    AUTO_FREE char *directory = xstrdup(site->path);
    struct stat status;

    if (request->parents)
        TRY(directory_make(dirname(directory), 0777, err));
    if (!request->append && !request->in_place) {
        AUTO_CLOSE int old = open_regular(site->path, O_WRONLY, &status, err);

        if (old < 0 && old != -ENOENT)
            return old;
        if ((old >= 0 || lstat(site->path, &status) < 0) &&
            open_draft(upload, site->path, old >= 0 ? &status : NULL))
            return 0;
        if (old >= 0 && open_draft_to_copy(upload, site, &old))
            return 0;
    }
    upload->fd = open_regular(
        site->path, O_WRONLY | O_CREAT | (request->append ? O_APPEND : O_TRUNC), &status, err);
    return MIN(upload->fd, 0);
}

/* The space is taken first, so that a full disk leaves the old content whole. */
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
    AUTO_FREE char *beside = xasprintf("%s/.%s", dirname(directory), id_new("upload-").text);
    if (linkat(upload->fd, "", AT_FDCWD, upload->replaces, AT_EMPTY_PATH) == 0)
        return 0;
    if (errno == EEXIST && linkat(upload->fd, "", AT_FDCWD, beside, AT_EMPTY_PATH) == 0 &&
        rename(beside, upload->replaces) == 0)
        return 0;

    int result = fail_errno(err, "%s", upload->replaces);
    unlink(beside);
    return result;
}

/* After a failure to write, it reads on to the end, so that the caller hears the cause. */
static int64_t receive(struct call *call, const struct site *site, int fd, struct error *err)
{
    AUTO_RECORD void *frame = NULL;
    int64_t written = 0;
    int refusal = 0;

    for (;;) {
        TRY(frame_receive(call->stream, &frame, err));

        const struct chunk *chunk = RECORD_AS(chunk, frame);
        if (!chunk)
            break;
        if (refusal == 0)
            refusal = file_write_all(fd, chunk->data.data, chunk->data.length, err);
        written += (int64_t)chunk->data.length;
    }
    TRY(frame_check(frame, TYPE(done), err));
    return refusal < 0 ? fail_result(err, refusal, "%s", site->path) : written;
}

static int set_attributes(int fd, const struct site *site, const struct file_write *request,
                          struct error *err)
{
    AUTO_ACT bool acting = user_act_as(&site->user);

    if ((request->mode && fchmod(fd, request->mode & ACCESSPERMS) < 0) ||
        (request->place->as_root && fchown(fd, site->user.uid, site->user.gid) < 0))
        return fail_errno(err, "%s", site->path);
    return request->labels ? labels_replace(fd, request->labels, err) : 0;
}

int serve_file_write(struct call *call, struct error *err)
{
    const struct file_write *request = call->request;
    AUTO(upload_done) struct upload upload = {.fd = -1, .original = -1};
    AUTO_SITE struct site site = {0};

    TRY(site_find(call, request->place, &site, err));
    TRY(upload_open(&upload, &site, request, err));
    TRY(set_attributes(upload.original >= 0 ? upload.original : upload.fd, &site, request, err));
    TRY(call_done(call, 0, err));

    int64_t written = receive(call, &site, upload.fd, err);
    if (written < 0)
        return failed(err);
    TRY(upload_finish(&upload, err));
    return frame_send(call->stream, MESSAGE(done, written, site.path), err);
}
