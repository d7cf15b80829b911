#include "services/snapshots/objects/directory.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/storage/space.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"

static char *root, *temp_directory;
/* Space to leave free, if the directory shares a file system with the state directory. */
static int64_t min_free_bytes;

static char *path_of(const char *key)
{
    return xasprintf("%s/%s", root, key);
}

static int open_directory(const char *location, struct error *err)
{
    const char *state = setting_text(SETTING_STATE);
    struct stat state_status, root_status;

    root = xstrdup(location) ?: xasprintf("%s/objects", state);
    temp_directory = xasprintf("%s/drafts/%s", root, setting_text(SETTING_NODE_ID));
    TRY(tree_remove(temp_directory, err));
    TRY(directory_make_durably(temp_directory, 0700, err));
    if (stat(state, &state_status) == 0 && stat(root, &root_status) == 0 &&
        state_status.st_dev == root_status.st_dev)
        min_free_bytes = HOST_RESERVE;
    return 0;
}

static int write_and_flush(int fd, struct bytes value, struct error *err)
{
    struct statvfs disk;

    /* Tiny objects are always allowed, because garbage collection must write its markers. */
    if (value.length > KIB(1) && fstatvfs(fd, &disk) == 0 &&
        (int64_t)(disk.f_bavail * disk.f_frsize) < min_free_bytes)
        return fail(err, ENOSPC, "less than %ld MiB is free", min_free_bytes / MIB(1));
    TRY(file_write_all(fd, value.data, value.length, err));
    if (fsync(fd) < 0)
        return fail_errno(err, "flush");
    /*
     * Drop the cached pages, so that verifying the object reads the disk and guests keep the
     * memory.
     */
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return 0;
}

static int write_object(const char *key, struct bytes value, struct error *err)
{
    AUTO_FREE char *path = path_of(key);
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_FREE char *temp_path = xasprintf("%s/XXXXXX", temp_directory);
    const char *directory = dirname(copy);

    TRY(directory_make_durably(directory, 0700, err));

    AUTO_CLOSE int fd = mkostemp(temp_path, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "%s", temp_directory);

    int result = write_and_flush(fd, value, err);
    if (result == 0 && rename(temp_path, path) < 0)
        result = fail_errno(err, "%s", path);
    if (result < 0) {
        unlink(temp_path);
        return result;
    }
    return file_flush(directory, err);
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

static int64_t mtime_us(const struct stat *status)
{
    return status->st_mtim.tv_sec * 1000000 + status->st_mtim.tv_nsec / 1000;
}

static int stat_object(const char *key, int64_t *modified_us, struct error *err)
{
    AUTO_FREE char *path = path_of(key);
    struct stat status;

    if (stat(path, &status) < 0)
        return fail_errno(err, "%s", path);
    *modified_us = mtime_us(&status);
    return 0;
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
            list_add(objects, object_new(key, mtime_us(&status)));
        }
    }
    return 0;
}

const struct object_backend directory_backend = {
    .open = open_directory,
    .put = put,
    .get = get,
    .stat = stat_object,
    .remove = remove_object,
    .list = list,
};
