/* Object storage in a directory, where a key is a path. */
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/storage/space.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "services/snapshots/objects/objects.h"

static char *root, *drafts;
static int64_t reserve;

static char *path_of(const char *key)
{
    return xasprintf("%s/%s", root, key);
}

static int open_directory(const char *place, struct error *err)
{
    const char *state = setting_text(SETTING_STATE);
    struct stat of_state, of_root;

    root = xstrdup(place) ?: xasprintf("%s/objects", state);
    drafts = xasprintf("%s/drafts/%s", root, setting_text(SETTING_NODE_ID));
    TRY(tree_remove(drafts, err));
    TRY(directory_make_durably(drafts, 0700, err));
    if (stat(state, &of_state) == 0 && stat(root, &of_root) == 0 &&
        of_state.st_dev == of_root.st_dev)
        reserve = HOST_RESERVE;
    return 0;
}

static int write_draft(int fd, struct bytes value, struct error *err)
{
    struct statvfs disk;

    /* A few bytes may always be written, since collecting garbage takes that. */
    if (value.length > KIB(1) && fstatvfs(fd, &disk) == 0 &&
        (int64_t)(disk.f_bavail * disk.f_frsize) < reserve)
        return fail(err, ENOSPC, "less than %ld MiB is free", reserve / MIB(1));
    TRY(file_write_all(fd, value.data, value.length, err));
    if (fsync(fd) < 0)
        return fail_errno(err, "flush");
    /* So that reading it back tests the disk, and guests keep the host's memory. */
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return 0;
}

static int write_object(const char *key, struct bytes value, struct error *err)
{
    AUTO_FREE char *path = path_of(key);
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_FREE char *draft = xasprintf("%s/XXXXXX", drafts);
    const char *directory = dirname(copy);

    TRY(directory_make_durably(directory, 0700, err));

    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "%s", drafts);

    int result = write_draft(fd, value, err);
    if (result == 0 && rename(draft, path) < 0)
        result = fail_errno(err, "%s", path);
    if (result < 0)
        unlink(draft);
    return result ?: file_flush(directory, err);
}

static int put(const char *key, struct bytes value, struct error *err)
{
    if (write_object(key, value, err) == 0)
        return 0;
    return fail_context(err, err->code == ENOSPC || err->code == EDQUOT
                                 ? "the host disk that holds object storage is full"
                                 : "write to object storage");
}

static int get(const char *key, size_t limit, struct buffer *value, struct error *err)
{
    AUTO_FREE char *path = path_of(key);

    return file_read(path, limit, value, err);
}

static int64_t modified_us(const struct stat *status)
{
    return status->st_mtim.tv_sec * 1000000 + status->st_mtim.tv_nsec / 1000;
}

static int64_t written_us(const char *key, struct error *err)
{
    AUTO_FREE char *path = path_of(key);
    struct stat status;

    return stat(path, &status) < 0 ? fail_errno(err, "%s", path) : modified_us(&status);
}

static int remove_object(const char *key, struct error *err)
{
    AUTO_FREE char *path = path_of(key);

    if (unlink(path) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "remove %s", path);
    return file_flush(dirname(path), err);
}

static int list(const char *prefix, struct list *objects, struct error *err)
{
    AUTO_FREE char *directory = path_of(prefix);
    AUTO_OWNING_LIST struct list names = {0};

    if (directory_list(directory, &names, err) < 0)
        return err->code == ENOENT ? 0 : failed(err);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *key = xasprintf("%s%s", prefix, (char *)names.items[i]);
        AUTO_FREE char *path = path_of(key);
        struct stat status;

        if (stat(path, &status) < 0) {
            if (errno != ENOENT)
                return fail_errno(err, "%s", path);
        } else if (S_ISDIR(status.st_mode)) {
            AUTO_FREE char *inner = xasprintf("%s/", key);

            TRY(list(inner, objects, err));
        } else {
            list_add(objects, object_new(key, modified_us(&status)));
        }
    }
    return 0;
}

const struct object_storage directory_storage = {open_directory, put,           get,
                                                 written_us,     remove_object, list};
