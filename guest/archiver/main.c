/*
 * The tar of the builder's scripts. It is static, so it runs in any image. BusyBox's tar would lose
 * extended attributes and the owners of symbolic links, and cannot read zstd.
 *
 * `archiver pack DIRECTORY` writes the archive that common/build_files.h describes to standard
 * output. It takes the variables `paths`, `excluded` and `ignored`, which have a pattern on each
 * line, and `parents`.
 *
 * `archiver unpack DIRECTORY UID:GID` unpacks standard input. If UID:GID is empty, files keep their
 * owners.
 *
 * `archiver recognize` succeeds if standard input begins as an archive does.
 */
#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <sys/stat.h>

#include "common/build_files.h"
#include "common/path_pattern.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define AUTO_ARCHIVE AUTO(release_archive)

static void release_archive(struct archive **archive)
{
    archive_free(*archive);
}

static void read_patterns(const char *variable, struct list *patterns)
{
    AUTO_FREE char *lines = xstrdup(getenv(variable));

    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            list_add(patterns, xstrdup(line));
}

static int pack(const char *directory, struct error *err)
{
    AUTO_FILE_TREE struct file_tree tree = {realpath(directory, NULL)};
    AUTO_OWNING_LIST struct list paths = {0};
    AUTO_OWNING_LIST struct list excluded = {0};
    struct file_selection selection = {&paths, &excluded, text_equal(getenv("parents"), "yes")};
    size_t item_count;

    if (!tree.directory)
        return fail_errno(err, "%s", directory);
    read_patterns("paths", &paths);
    read_patterns("excluded", &excluded);
    read_patterns("ignored", &tree.ignored);
    TRY(build_files_pack(&tree, &selection, STDOUT_FILENO, &item_count, err));
    for (size_t i = 0; item_count == 0 && i < paths.count; i++)
        fprintf(stderr, "Nothing matches %s\n", (char *)paths.items[i]);
    return 0;
}

/* If the input cannot be opened, reading the first header fails. */
static struct archive *open_input(void)
{
    struct archive *input = check_allocation(archive_read_new());

    archive_read_support_format_tar(input);
    archive_read_support_filter_bzip2(input);
    archive_read_support_filter_gzip(input);
    archive_read_support_filter_xz(input);
    archive_read_support_filter_zstd(input);
    archive_read_open_fd(input, STDIN_FILENO, KIB(64));
    return input;
}

/* A name that is not ASCII gives a warning, and is taken as it is. */
static bool has_header(int status)
{
    return status == ARCHIVE_OK || status == ARCHIVE_WARN;
}

static bool is_archive(void)
{
    AUTO_ARCHIVE struct archive *input = open_input();
    struct archive_entry *entry;

    return has_header(archive_read_next_header(input, &entry));
}

static int fail_archive(struct archive *archive, const char *subject, struct error *err)
{
    return fail(err, EIO, "%s: %s", subject, archive_error_string(archive) ?: "it is damaged");
}

/* An attribute that the file system does not support gives only a warning, and is left out. */
static int unpack_entry(struct archive *input, struct archive_entry *entry, struct archive *disk,
                        struct error *err)
{
    const char *path = archive_entry_pathname(entry);
    const void *data;
    la_int64_t offset;
    size_t length;
    int status;

    /* As in Docker, the destination keeps its own mode and owner. */
    if (!path || !*path_skip_dots(path))
        return 0;
    if (archive_write_header(disk, entry) < ARCHIVE_WARN)
        return fail_archive(disk, path, err);
    while ((status = archive_read_data_block(input, &data, &length, &offset)) == ARCHIVE_OK)
        if (archive_write_data_block(disk, data, length, offset) < ARCHIVE_OK)
            return fail_archive(disk, path, err);
    if (status != ARCHIVE_EOF)
        return fail_archive(input, path, err);
    return archive_write_finish_entry(disk) < ARCHIVE_WARN ? fail_archive(disk, path, err) : 0;
}

/* The directory becomes the root, so that no path or link in the archive leads out of it. */
static int unpack(const char *directory, const char *owner, struct error *err)
{
    AUTO_ARCHIVE struct archive *input = open_input();
    AUTO_ARCHIVE struct archive *disk = check_allocation(archive_write_disk_new());
    const char *group = text_after(strchr(owner, ':'), ":");
    struct archive_entry *entry;
    int status;

    if (chdir(directory) < 0 || chroot(".") < 0)
        return fail_errno(err, "%s", directory);
    archive_write_disk_set_options(disk, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM |
                                             ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_XATTR);
    while (has_header(status = archive_read_next_header(input, &entry))) {
        if (group) {
            archive_entry_set_uid(entry, strtol(owner, NULL, 10));
            archive_entry_set_gid(entry, strtol(group, NULL, 10));
        }
        TRY(unpack_entry(input, entry, disk, err));
    }
    if (status != ARCHIVE_EOF)
        return fail_archive(input, "the archive", err);
    return archive_write_close(disk) < ARCHIVE_WARN ? fail_archive(disk, directory, err) : 0;
}

int main(int argc, char **argv)
{
    struct error err;
    int result;

    if (argc == 2 && text_equal(argv[1], "recognize"))
        return !is_archive();
    if (argc == 3 && text_equal(argv[1], "pack"))
        result = pack(argv[2], &err);
    else if (argc == 4 && text_equal(argv[1], "unpack"))
        result = unpack(argv[2], argv[3], &err);
    else
        result = fail(&err, EINVAL, "usage: archiver pack|unpack|recognize ...");
    if (result < 0)
        fprintf(stderr, "%s\n", err.message);
    return result < 0;
}
