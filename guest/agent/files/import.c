#include "guest/agent/files/import.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "guest/agent/files/location.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/os/file.h"
#include "lib/text.h"

struct import {
    const char *destination;
    char *source; /* the path of the first entry, which is restored as `destination` */
    int base;     /* the directory that the destination is in */
    int64_t count;

    /* The current file. It is written to `temp_fd`, and gets a name only when it is complete. */
    const struct file_entry *entry;
    char *path;
    int directory, temp_fd;
};

static void import_done(struct import *import)
{
    free(import->source);
    free(import->path);
    record_free(import->entry);
    release_fd(&import->base);
    release_fd(&import->directory);
    release_fd(&import->temp_fd);
}

/* The owner is set first, because changing it clears the set-id bits. */
static bool set_owner_and_mode(int fd, const struct file_entry *entry)
{
    return fchown(fd, entry->uid, entry->gid) == 0 && fchmod(fd, entry->mode & ALLPERMS) == 0;
}

/* Opens the parent directory of `path`. Missing directories are created for the entry's owner. */
static int open_parent(const char *path, const struct file_entry *entry, int *fd, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);
    const char *parent = dirname(copy);

    *fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0 && errno == ENOENT) {
        AUTO_CLOSE int grandparent = -1;

        TRY(open_parent(parent, entry, &grandparent, err));
        if (mkdir(parent, 0755) == 0 && lchown(parent, entry->uid, entry->gid) == 0)
            *fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    return *fd < 0 ? fail_errno(err, "%s", parent) : 0;
}

static const char *current_name(const struct import *import)
{
    return strrchr(import->path, '/') + 1;
}

/*
 * Renames `temp_name` over the current file. If `ready` is false, preparing it has failed and errno
 * has the cause, so this only cleans up and fails.
 */
static int move_into_place(struct import *import, const char *temp_name, bool ready,
                           struct error *err)
{
    int at = import->directory;
    const char *name = current_name(import);

    if (ready && (renameat(at, temp_name, at, name) == 0 ||
                  (errno == EISDIR && unlinkat(at, name, AT_REMOVEDIR) == 0 &&
                   renameat(at, temp_name, at, name) == 0))) {
        import->count++;
        return 0;
    }

    int result = fail_errno(err, "%s", import->path);
    unlinkat(at, temp_name, 0);
    return result;
}

static int finish_file(struct import *import, struct error *err)
{
    AUTO_CLOSE int temp_fd = take_fd(&import->temp_fd);
    struct id temp_name = id_new(".restore-");

    if (temp_fd < 0)
        return 0;
    return move_into_place(
        import, temp_name.text,
        ftruncate(temp_fd, import->entry->size) == 0 &&
            set_owner_and_mode(temp_fd, import->entry) &&
            linkat(temp_fd, "", import->directory, temp_name.text, AT_EMPTY_PATH) == 0,
        err);
}

static int make_link(struct import *import, struct error *err)
{
    const struct file_entry *entry = import->entry;
    struct id temp_name = id_new(".restore-");

    return move_into_place(import, temp_name.text,
                           symlinkat(entry->target ?: "", import->directory, temp_name.text) == 0 &&
                               fchownat(import->directory, temp_name.text, entry->uid, entry->gid,
                                        AT_SYMLINK_NOFOLLOW) == 0,
                           err);
}

static int make_directory(const struct import *import, struct error *err)
{
    const char *name = current_name(import);

    /* Remove any file that is in the way. This fails harmlessly on a directory. */
    unlinkat(import->directory, name, 0);
    if (mkdirat(import->directory, name, 0700) < 0 && errno != EEXIST)
        return fail_errno(err, "%s", import->path);

    AUTO_CLOSE int fd =
        openat(import->directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && set_owner_and_mode(fd, import->entry) ? 0
                                                            : fail_errno(err, "%s", import->path);
}

/* The agent writes as root, so it must not follow a symbolic link inside the tree. */
static int open_current_directory(struct import *import, struct error *err)
{
    struct open_how how = {O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    size_t base_length = strrchr(import->destination, '/') - import->destination;
    AUTO_FREE char *relative = xstrdup(import->path + base_length + 1);

    release_fd(&import->directory);
    import->directory =
        (int)syscall(SYS_openat2, import->base, dirname(relative), &how, sizeof(how));
    return import->directory < 0 ? fail_errno(err, "%s", import->path) : 0;
}

static int begin_entry(struct import *import, const struct file_entry *entry, struct error *err)
{
    if (!import->source) {
        import->source = xstrdup(entry->path);
        TRY(open_parent(import->destination, entry, &import->base, err));
    }

    const char *inside = text_after(entry->path, import->source);
    if (!inside || (*inside && *inside != '/'))
        return fail(err, EBADMSG, "%s is not in %s", entry->path, import->source);
    record_free(import->entry);
    import->entry = record_copy(MESSAGE_OF(file_entry, entry));
    free(import->path);
    import->path = xasprintf("%s%s", import->destination, inside);
    TRY(open_current_directory(import, err));
    if (S_ISDIR(entry->mode))
        return make_directory(import, err);
    if (S_ISLNK(entry->mode))
        return make_link(import, err);
    import->temp_fd = openat(import->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    return import->temp_fd < 0 ? fail_errno(err, "%s", import->path) : 0;
}

static int handle_frame(struct import *import, const void *frame, struct error *err)
{
    const struct file_hole *hole = RECORD_AS(file_hole, frame);
    const struct chunk *chunk = RECORD_AS(chunk, frame);

    if ((hole && lseek(import->temp_fd, hole->length, SEEK_CUR) < 0) ||
        (chunk && file_write_all(import->temp_fd, chunk->data.data, chunk->data.length, err) < 0))
        return fail_errno(err, "%s", import->path ?: import->destination);
    if (hole || chunk)
        return 0;
    TRY(finish_file(import, err));
    return RECORD_AS(file_entry, frame) ? begin_entry(import, frame, err)
                                        : frame_check(frame, TYPE(done), err);
}

/* After a failure this still reads to the end of the input, so that the host receives the error. */
int serve_file_import(struct call *call, struct error *err)
{
    const struct file_import *request = call->request;
    AUTO_LOCATION struct location location = {0};
    AUTO_RECORD void *frame = NULL;
    int result = 0;

    TRY(location_resolve(call, request->place, &location, err));
    call->error_field = NULL;
    if (text_equal(location.path, "/"))
        return fail(err, EINVAL, "the root directory cannot be replaced");
    TRY(call_send_done(call, 0, err));

    AUTO(import_done) struct import import = {location.path, .base = -1, .directory = -1,
                                              .temp_fd = -1};
    do {
        TRY(frame_receive(call->stream, &frame, err));
        if (result == 0)
            result = handle_frame(&import, frame, err);
        fiber_sleep(0);
    } while (!RECORD_AS(done, frame));
    TRY(result);
    return call_send_done(call, import.count, err);
}
