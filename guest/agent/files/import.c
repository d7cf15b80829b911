#include "guest/agent/files/import.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "guest/agent/files/operations.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/os/file.h"
#include "lib/text.h"

struct import {
    const char *destination;
    char *source; /* the path of the first entry, which the destination stands for */
    int base;     /* the directory that the destination is in */
    int64_t count;

    /* The file in hand. A draft has no name until it is whole. */
    const struct file_entry *entry;
    char *path;
    int directory, draft;
};

static void import_done(struct import *import)
{
    free(import->source);
    free(import->path);
    record_free(import->entry);
    release_fd(&import->base);
    release_fd(&import->directory);
    release_fd(&import->draft);
}

/* In this order, since a change of owner clears the set-id bits. */
static bool give_owner_and_mode(int fd, const struct file_entry *entry)
{
    return fchown(fd, entry->uid, entry->gid) == 0 && fchmod(fd, entry->mode & ALLPERMS) == 0;
}

/* Opens the directory that `path` is in. One that is missing becomes the entry's owner's. */
static int open_parent(const char *path, const struct file_entry *entry, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);
    const char *parent = dirname(copy);
    int fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 && errno == ENOENT) {
        AUTO_CLOSE int above = open_parent(parent, entry, err);

        TRY(above);
        if (mkdir(parent, 0755) == 0 && lchown(parent, entry->uid, entry->gid) == 0)
            fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    return fd < 0 ? fail_errno(err, "%s", parent) : fd;
}

static const char *name_in_hand(const struct import *import)
{
    return strrchr(import->path, '/') + 1;
}

/* Puts what has been made under a passing name in the place of the file in hand. */
static int take_place(struct import *import, const char *made, bool ready, struct error *err)
{
    int at = import->directory;
    const char *name = name_in_hand(import);

    if (ready && (renameat(at, made, at, name) == 0 ||
                  (errno == EISDIR && unlinkat(at, name, AT_REMOVEDIR) == 0 &&
                   renameat(at, made, at, name) == 0))) {
        import->count++;
        return 0;
    }

    int result = fail_errno(err, "%s", import->path);
    unlinkat(at, made, 0);
    return result;
}

static int finish_file(struct import *import, struct error *err)
{
    AUTO_CLOSE int draft = take_fd(&import->draft);
    struct id made = id_new(".restore-");

    if (draft < 0)
        return 0;
    return take_place(import, made.text,
                      ftruncate(draft, import->entry->size) == 0 &&
                          give_owner_and_mode(draft, import->entry) &&
                          linkat(draft, "", import->directory, made.text, AT_EMPTY_PATH) == 0,
                      err);
}

static int make_link(struct import *import, struct error *err)
{
    const struct file_entry *entry = import->entry;
    struct id made = id_new(".restore-");

    return take_place(import, made.text,
                      symlinkat(entry->target ?: "", import->directory, made.text) == 0 &&
                          fchownat(import->directory, made.text, entry->uid, entry->gid,
                                   AT_SYMLINK_NOFOLLOW) == 0,
                      err);
}

static int make_directory(const struct import *import, struct error *err)
{
    const char *name = name_in_hand(import);

    /* This removes whatever is in the way, unless it is a directory. */
    unlinkat(import->directory, name, 0);
    if (mkdirat(import->directory, name, 0700) < 0 && errno != EEXIST)
        return fail_errno(err, "%s", import->path);

    AUTO_CLOSE int fd =
        openat(import->directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && give_owner_and_mode(fd, import->entry) ? 0
                                                             : fail_errno(err, "%s", import->path);
}

/* The agent writes as root, so no link inside the tree may lead it elsewhere. */
static int enter_directory(struct import *import, struct error *err)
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
        TRY(import->base = open_parent(import->destination, entry, err));
    }

    const char *inside = text_after(entry->path, import->source);
    if (!inside || (*inside && *inside != '/'))
        return fail(err, EBADMSG, "%s is not in %s", entry->path, import->source);
    record_free(import->entry);
    import->entry = record_copy(MESSAGE_OF(file_entry, entry));
    free(import->path);
    import->path = xasprintf("%s%s", import->destination, inside);
    TRY(enter_directory(import, err));
    if (S_ISDIR(entry->mode))
        return make_directory(import, err);
    if (S_ISLNK(entry->mode))
        return make_link(import, err);
    import->draft = openat(import->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    return import->draft < 0 ? fail_errno(err, "%s", import->path) : 0;
}

static int take_frame(struct import *import, const void *frame, struct error *err)
{
    const struct file_hole *hole = RECORD_AS(file_hole, frame);
    const struct chunk *chunk = RECORD_AS(chunk, frame);

    if ((hole && lseek(import->draft, hole->length, SEEK_CUR) < 0) ||
        (chunk && file_write_all(import->draft, chunk->data.data, chunk->data.length, err) < 0))
        return fail_errno(err, "%s", import->path ?: import->destination);
    if (hole || chunk)
        return 0;
    TRY(finish_file(import, err));
    return RECORD_AS(file_entry, frame) ? begin_entry(import, frame, err)
                                        : frame_check(frame, TYPE(done), err);
}

/* After a failure it reads on to the end, so that the caller hears the cause. */
int serve_file_import(struct call *call, struct error *err)
{
    const struct file_import *request = call->request;
    AUTO_SITE struct site site = {0};
    AUTO_RECORD void *frame = NULL;
    int result = 0;

    TRY(site_find(call, request->place, &site, err));
    call->faulty_field = NULL;
    if (text_equal(site.path, "/"))
        return fail(err, EINVAL, "nothing can be restored in the place of /");
    TRY(call_done(call, 0, err));

    AUTO(import_done) struct import import = {site.path, .base = -1, .directory = -1, .draft = -1};
    do {
        TRY(frame_receive(call->stream, &frame, err));
        result = result ?: take_frame(&import, frame, err);
        fiber_sleep(0);
    } while (!RECORD_AS(done, frame));
    return result ?: call_done(call, import.count, err);
}
