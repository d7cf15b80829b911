#include "services/snapshots/reader/disk.h"

#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/text.h"
#include "services/snapshots/reader/journal.h"

struct disk {
    int fd;
    struct journal journal;
    ext2_filsys filesystem;
};

static struct struct_io_manager manager;
/* libext2fs passes only a name to channel_open, so the disk is passed through this variable. */
static struct disk *disk_being_opened;

static errcode_t channel_open(const char *name UNUSED, int flags UNUSED, io_channel *channel)
{
    *channel = NEW(struct struct_io_channel);
    **channel = (struct struct_io_channel){EXT2_ET_MAGIC_IO_CHANNEL, &manager, .refcount = 1,
                                           .private_data = disk_being_opened};
    return 0;
}

static errcode_t channel_close(io_channel channel)
{
    if (--channel->refcount == 0)
        free(channel);
    return 0;
}

static errcode_t channel_set_block_size(io_channel channel, int size)
{
    channel->block_size = size;
    return 0;
}

/* A negative `count` is a number of bytes rather than blocks. */
static errcode_t channel_read(io_channel channel, unsigned long long block, int count, void *data)
{
    const struct disk *disk = channel->private_data;
    size_t length = count < 0 ? -(size_t)count : (size_t)count * channel->block_size;

    return journal_read(&disk->journal, disk->fd, data, length, block * channel->block_size);
}

static errcode_t channel_read_32(io_channel channel, unsigned long block, int count, void *data)
{
    return channel_read(channel, block, count, data);
}

static struct struct_io_manager manager = {
    .magic = EXT2_ET_MAGIC_IO_MANAGER,
    .name = "snapshot",
    .open = channel_open,
    .close = channel_close,
    .set_blksize = channel_set_block_size,
    .read_blk = channel_read_32,
    .read_blk64 = channel_read,
};

static int check_ext2(errcode_t code, struct error *err)
{
    return code ? fail(err, EIO, "the file system in the snapshot is damaged: %s",
                       error_message(code))
                : 0;
}

static errcode_t open_filesystem(struct disk *disk, int flags)
{
    if (disk->filesystem)
        ext2fs_free(TAKE(disk->filesystem));
    disk_being_opened = disk;
    return ext2fs_open("snapshot", EXT2_FLAG_64BITS | flags, 0, 0, &manager, &disk->filesystem);
}

int disk_open(int fd, struct disk **opened, struct error *err)
{
    struct disk *disk = disk_being_opened = NEW(struct disk);

    initialize_ext2_error_table();
    disk->fd = fd;
    /* Open it twice, because the journal may have a newer superblock and group descriptors. */
    TRY(check_ext2(open_filesystem(disk, EXT2_FLAG_IGNORE_CSUM_ERRORS), err));
    TRY(check_ext2(journal_load(disk->filesystem, &disk->journal), err));
    TRY(check_ext2(open_filesystem(disk, 0), err));
    *opened = disk;
    return 0;
}

int disk_read_inode(struct disk *disk, ext2_ino_t number, struct file *file, struct error *err)
{
    *file = (struct file){disk, number};
    return check_ext2(ext2fs_read_inode_full(disk->filesystem, number, EXT2_INODE(&file->inode),
                                             sizeof(file->inode)),
                      err);
}

int directory_lookup(const struct file *directory, const char *name, struct file *found,
                     struct error *err)
{
    ext2_ino_t number = 0;
    errcode_t code = ext2fs_lookup(directory->disk->filesystem, directory->number, name,
                                   (int)strlen(name), NULL, &number);

    if (code == EXT2_ET_FILE_NOT_FOUND) {
        *found = (struct file){0};
        return 0;
    }
    TRY(check_ext2(code, err));
    return disk_read_inode(directory->disk, number, found, err);
}

static int add_child(struct ext2_dir_entry *entry, int offset UNUSED, int size UNUSED,
                     char *block UNUSED, void *children)
{
    size_t length = ext2fs_dirent_name_len(entry);
    struct directory_entry *child = xcalloc(1, sizeof(*child) + length + 1);

    child->number = entry->inode;
    memcpy(child->name, entry->name, length);
    if (!*child->name || strchr(child->name, '/') || text_equal(child->name, ".") ||
        text_equal(child->name, ".."))
        free(child);
    else
        list_add(children, child);
    return 0;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(struct directory_entry *const *)left)->name,
                  (*(struct directory_entry *const *)right)->name);
}

int directory_read(const struct file *directory, struct list *children, struct error *err)
{
    TRY(check_ext2(ext2fs_dir_iterate(directory->disk->filesystem, directory->number, 0, NULL,
                                      add_child, children),
                   err));
    if (children->count > 0)
        qsort(children->items, children->count, sizeof(*children->items), by_name);
    return 0;
}

int link_read(const struct file *link, char **target, struct error *err)
{
    struct ext2_inode_large inode = link->inode;
    AUTO_CONTENT ext2_file_t content = NULL;
    char text[PATH_MAX];
    size_t length;

    if (ext2fs_is_fast_symlink(EXT2_INODE(&inode))) {
        *target = xstrndup((const char *)inode.i_block, inode.i_size);
        return 0;
    }
    TRY(content_open(link, &content, err));
    TRY(content_read(content, 0, text, sizeof(text) - 1, &length, err));
    *target = xstrndup(text, length);
    return 0;
}

int64_t file_size(const struct file *file)
{
    return (int64_t)(EXT2_I_SIZE(&file->inode) & INT64_MAX);
}

int64_t file_modified_us(const struct file *file)
{
    uint32_t extra = file->inode.i_extra_isize ? file->inode.i_mtime_extra : 0;
    int64_t seconds = (int32_t)file->inode.i_mtime + ((int64_t)(extra & EXT4_EPOCH_MASK) << 32);

    return seconds * 1000000 + (extra >> EXT4_EPOCH_BITS) / 1000;
}

static void release_extents(ext2_extent_handle_t *extents)
{
    ext2fs_extent_free(*extents);
}

int64_t file_next_data(const struct file *file, int64_t offset)
{
    AUTO(release_extents) ext2_extent_handle_t extents = NULL;
    int64_t block_size = file->disk->filesystem->blocksize;
    blk64_t block = offset / block_size;
    struct ext2fs_extent extent;

    if (!(file->inode.i_flags & EXT4_EXTENTS_FL) ||
        ext2fs_extent_open(file->disk->filesystem, file->number, &extents) ||
        ext2fs_extent_goto(extents, block) != EXT2_ET_EXTENT_NOT_FOUND)
        return offset;

    /* The failed lookup has stopped at an extent next to the hole, either before or after it. */
    errcode_t code = ext2fs_extent_get(extents, EXT2_EXTENT_CURRENT, &extent);
    while (!code && extent.e_lblk < block)
        code = ext2fs_extent_get(extents, EXT2_EXTENT_NEXT_LEAF, &extent);
    if (code && code != EXT2_ET_EXTENT_NO_NEXT && code != EXT2_ET_NO_CURRENT_NODE)
        return offset;

    int64_t next = code ? INT64_MAX : (int64_t)extent.e_lblk * block_size;
    return MAX(offset, MIN(next, file_size(file)));
}

int content_open(const struct file *file, ext2_file_t *content, struct error *err)
{
    return check_ext2(ext2fs_file_open(file->disk->filesystem, file->number, 0, content), err);
}

int content_read(ext2_file_t content, int64_t offset, void *data, size_t size, size_t *length,
                 struct error *err)
{
    unsigned got = 0;

    TRY(check_ext2(ext2fs_file_llseek(content, offset, EXT2_SEEK_SET, NULL), err));
    TRY(check_ext2(ext2fs_file_read(content, data, size, &got), err));
    *length = got;
    return 0;
}

void release_content(ext2_file_t *content)
{
    if (*content)
        ext2fs_file_close(*content);
}
