/* The ext4 file system on a disk image, read with libext2fs. Any damage is -EIO. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include <ext2fs/ext2fs.h>

#include "lib/error.h"
#include "lib/list.h"

#define AUTO_CONTENT AUTO(release_content)

struct disk;

struct file {
    struct disk *disk;
    ext2_ino_t number; /* 0 for no file */
    struct ext2_inode_large inode;
};

struct child {
    ext2_ino_t number;
    char name[];
};

/* A disk lasts as long as the process. */
int disk_open(int fd, struct disk **opened, struct error *err) MUST_CHECK;
int disk_file(struct disk *disk, ext2_ino_t number, struct file *file, struct error *err)
    MUST_CHECK;

/* Returns whether the directory has the name. `found` may be `directory`. */
int file_child(const struct file *directory, const char *name, struct file *found,
               struct error *err) MUST_CHECK;
/* Adds a `struct child` for each to an owning list, by name. */
int file_children(const struct file *directory, struct list *children, struct error *err)
    MUST_CHECK;
/* What a link holds, for the caller to free. */
int file_target(const struct file *link, char **target, struct error *err) MUST_CHECK;
int64_t file_size(const struct file *file);
int64_t file_modified_us(const struct file *file);
/* The end of the hole that `offset` is known to be in, or else `offset`. */
int64_t file_next_data(const struct file *file, int64_t offset);

int content_open(const struct file *file, ext2_file_t *content, struct error *err) MUST_CHECK;
/* Returns how many bytes it has read, which is less than `room` only at the end. */
int content_read(ext2_file_t content, int64_t offset, void *data, size_t room, struct error *err)
    MUST_CHECK;
void release_content(ext2_file_t *content);
