/*
 * berth-lazyfs SOCKET SNAPSHOT: the FUSE server of one VM that starts before its snapshot has been
 * downloaded. It shows the VMM that snapshot's memory and state, and the VM's own disk.
 *
 * The keeper runs it in the VM's directory, with a mounted /dev/fuse as standard input. It lasts as
 * long as the VMM, so the guest survives a restart of any service but the keeper.
 */
#define FUSE_USE_VERSION 31

#include <fcntl.h>
#include <fuse.h>
#include <sys/param.h>

#include "lib/log.h"
#include "lib/text.h"
#include "services/lazyfs/disk.h"
#include "services/lazyfs/source.h"

/* No name or size ever changes. */
#define CACHE_SECONDS 1e9

/* A file's size is set before it can be opened. */
static _Atomic off_t sizes[SOURCE_FILE_COUNT];

/* Returns SOURCE_FILE_COUNT if there is no such file. */
static enum source_file file_at(const char *path)
{
    enum source_file file = 0;

    while (file < SOURCE_FILE_COUNT && !text_equal(path + 1, source_file_names[file]))
        file++;
    return file;
}

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *info UNUSED)
{
    enum source_file file = file_at(path);
    off_t size = disk_size();
    struct error err;

    if (text_equal(path, "/")) {
        *status = (struct stat){.st_mode = S_IFDIR | 0555, .st_nlink = 2};
        return 0;
    }
    if (file == SOURCE_FILE_COUNT)
        return -ENOENT;
    if (file != SOURCE_DISK)
        TRY(source_size(file, &size, &err));
    sizes[file] = size;
    *status = (struct stat){.st_mode = S_IFREG | (file == SOURCE_DISK ? 0666 : 0444),
                            .st_nlink = 1,
                            .st_size = size,
                            .st_blocks = size / S_BLKSIZE};
    return 0;
}

/*
 * The disk must not use direct I/O, although the store caches it too. That would pin the guest's
 * pages and fill them later without a page fault, which the tracking of QEMU's writes would miss.
 */
static int open_file(const char *path, struct fuse_file_info *info)
{
    info->fh = file_at(path);
    info->keep_cache = true;
    return info->fh == SOURCE_DISK || (info->flags & O_ACCMODE) == O_RDONLY ? 0 : -EROFS;
}

static int read_file(const char *path UNUSED, char *data, size_t wanted, off_t offset,
                     struct fuse_file_info *info)
{
    size_t length = MIN(wanted, (size_t)MAX(sizes[info->fh] - offset, 0));
    struct error err;

    if (length > 0)
        TRY(info->fh == SOURCE_DISK ? disk_read(data, length, offset, &err)
                                    : source_read(info->fh, data, length, offset, &err));
    return (int)length;
}

static int write_file(const char *path UNUSED, const char *data, size_t length, off_t offset,
                      struct fuse_file_info *info UNUSED)
{
    struct error err;

    if ((off_t)length > disk_size() - offset)
        return -EFBIG;
    TRY(disk_write(data, length, offset, &err));
    return (int)length;
}

static int allocate(const char *path UNUSED, int mode, off_t offset, off_t length,
                    struct fuse_file_info *info UNUSED)
{
    struct error err;

    if (!(mode & FALLOC_FL_PUNCH_HOLE))
        return -EOPNOTSUPP;
    return length > disk_size() - offset ? -EFBIG : disk_zero(length, offset, &err);
}

static int flush_file(const char *path UNUSED, int data_only UNUSED, struct fuse_file_info *info)
{
    struct error err;

    return info->fh == SOURCE_DISK ? disk_flush(&err) : 0;
}

static void *configure(struct fuse_conn_info *connection UNUSED, struct fuse_config *config)
{
    config->entry_timeout = config->attr_timeout = CACHE_SECONDS;
    return NULL;
}

int main(int argc, char **argv)
{
    const struct fuse_operations operations = {
        .init = configure,
        .getattr = get_attributes,
        .open = open_file,
        .read = read_file,
        .write = write_file,
        .fallocate = allocate,
        .fsync = flush_file,
    };
    struct fuse_args arguments = FUSE_ARGS_INIT(1, argv);
    struct error err;

    if (argc != 3)
        die("this serves the files of one VM, and only Berth's keeper runs it");
    source_set_up(argv[1], argv[2]);
    if (disk_open(&err) < 0)
        die("%s", err.message);

    struct fuse *fuse = fuse_new(&arguments, &operations, sizeof(operations), NULL);
    if (!fuse || fuse_mount(fuse, "/dev/fd/0") < 0)
        die("cannot serve the VM's files");

    int result = fuse_loop_mt(fuse, false);
    fuse_destroy(fuse);
    fuse_opt_free_args(&arguments);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
