#include "cli/repo/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/os/file.h"

/* Older than any file in a guest, so that cp --update there replaces none. */
#define ENTRY_TIME 1
#define BLOCK_SIZE KIB(256)

static int fail_from_archive(struct tar *tar, struct error *err)
{
    return fail_result(err, -archive_errno(tar->archive), "pack the repository");
}

int tar_open(struct tar *tar, const char *path, struct error *err)
{
    tar->archive = check_allocation(archive_write_new());
    if (archive_write_set_format_gnutar(tar->archive) != ARCHIVE_OK ||
        archive_write_open_filename(tar->archive, path) != ARCHIVE_OK)
        return fail_from_archive(tar, err);
    return 0;
}

static int add_header(struct tar *tar, const char *name, mode_t mode, int64_t size,
                      struct error *err)
{
    struct archive_entry *entry = check_allocation(archive_entry_new());
    AUTO_FREE char *path = xasprintf("%s%s", tar->prefix, name);

    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, ENTRY_TIME, 0);

    int result = archive_write_header(tar->archive, entry);
    archive_entry_free(entry);
    return result == ARCHIVE_OK ? 0 : fail_from_archive(tar, err);
}

static int add_data(struct tar *tar, struct bytes data, struct error *err)
{
    if (data.length > 0 && archive_write_data(tar->archive, data.data, data.length) < 0)
        return fail_from_archive(tar, err);
    return 0;
}

int tar_add_directory(struct tar *tar, const char *name, struct error *err)
{
    return add_header(tar, name, S_IFDIR | 0755, 0, err);
}

int tar_add_bytes(struct tar *tar, const char *name, struct bytes content, struct error *err)
{
    TRY(add_header(tar, name, S_IFREG | 0644, (int64_t)content.length, err));
    return add_data(tar, content, err);
}

int tar_add_file(struct tar *tar, const char *name, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *block = xmalloc(BLOCK_SIZE);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(err, "%s", path);
    TRY(add_header(tar, name, S_IFREG | 0644, status.st_size, err));
    for (off_t offset = 0; offset < status.st_size; offset += BLOCK_SIZE) {
        size_t length = MIN(status.st_size - offset, BLOCK_SIZE);

        TRY(file_read_at(fd, block, length, offset, err));
        TRY(add_data(tar, (struct bytes){block, length}, err));
    }
    return 0;
}

int tar_finish(struct tar *tar, struct error *err)
{
    return archive_write_close(tar->archive) == ARCHIVE_OK ? 0 : fail_from_archive(tar, err);
}

void tar_done(struct tar *tar)
{
    archive_write_free(TAKE(tar->archive));
}
