/* Reads the ext4 file system on a disk image, using libext2fs. Any damage results in -EIO. */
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
    ext2_ino_t number; /* 0 if the file does not exist */
    struct ext2_inode_large inode;
};

struct directory_entry {
    ext2_ino_t number;
    char name[];
};

/* The disk stays open until the process exits. */
int disk_open(int fd, struct disk **opened, struct error *err) MUST_CHECK;
int disk_read_inode(struct disk *disk, ext2_ino_t number, struct file *file, struct error *err)
    MUST_CHECK;

/* Looks up a name in a directory. Sets `found->number` to 0 if there is no such entry. */
int directory_lookup(const struct file *directory, const char *name, struct file *found,
                     struct error *err) MUST_CHECK;
/* Adds a `struct directory_entry` for each file to an owning list, sorted by name. */
int directory_read(const struct file *directory, struct list *children, struct error *err)
    MUST_CHECK;
/* Gets the target of a symbolic link, which the caller frees. */
int link_read(const struct file *link, char **target, struct error *err) MUST_CHECK;
int64_t file_size(const struct file *file);
int64_t file_modified_us(const struct file *file);
/*
 * Returns the end of the hole that contains `offset`, or `offset` if it is not known to be in one.
 */
int64_t file_next_data(const struct file *file, int64_t offset);

int content_open(const struct file *file, ext2_file_t *content, struct error *err) MUST_CHECK;
/*
 * Sets `length` to the number of bytes read, which is less than `size` only at the end of the file.
 */
int content_read(ext2_file_t content, int64_t offset, void *data, size_t size, size_t *length,
                 struct error *err) MUST_CHECK;
void release_content(ext2_file_t *content);
