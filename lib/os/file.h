/* Files and directories on the local disk. These calls block. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/buffer.h"
#include "lib/error.h"
#include "lib/list.h"

bool file_exists(const char *path);
/* Appends the file's content to `content`. Fails with -EFBIG if it is larger than `limit`. */
int file_read(const char *path, size_t limit, struct buffer *content, struct error *err) MUST_CHECK;
/* Returns the first line of a small file, which the caller frees, or NULL if it is unreadable. */
char *file_read_line(const char *path);
/*
 * Returns the number after `key` at the start of a line, as in /proc/meminfo. Returns -1 if the
 * file or the key is absent, which is normal for optional kernel files.
 */
int64_t file_read_number(const char *path, const char *key);

int file_write_all(int fd, const void *data, size_t length, struct error *err) MUST_CHECK;
/* Like file_write_all, but writes at `offset` and leaves the file's position as it is. */
int file_write_at(int fd, const void *data, size_t length, off_t offset, struct error *err)
    MUST_CHECK;
/* Reads exactly `length` bytes. Those beyond the end of the file are zeros. */
int file_read_at(int fd, void *data, size_t length, off_t offset, struct error *err) MUST_CHECK;
/* Writes to an existing file, such as a control file in /proc or /sys. */
int file_write_control(const char *path, const char *value, struct error *err) MUST_CHECK;
/* Replaces a file atomically. The result survives a crash of the program, but not of the host. */
int file_replace(const char *path, struct bytes content, mode_t mode, struct error *err) MUST_CHECK;
/* Like file_replace, but the result also survives a crash of the host. */
int file_replace_durably(const char *path, struct bytes content, mode_t mode, struct error *err)
    MUST_CHECK;
/*
 * Creates a file that shares the blocks of `source`, which must be on the same btrfs. Unless `fd`
 * is NULL, it receives the new file, open for reading and writing.
 */
int file_clone(const char *source, const char *destination, mode_t mode, int *fd, struct error *err)
    MUST_CHECK;
/* Copies a range to the same place in another file. On btrfs the two then share its blocks. */
int file_copy_range(int from, int to, off_t start, off_t end, struct error *err) MUST_CHECK;
/* Frees a range of a file, which then reads as zeros. */
int file_punch_hole(int fd, off_t offset, off_t length, struct error *err) MUST_CHECK;

/* Creates a directory and any missing parents. It may exist already. */
int directory_make(const char *path, mode_t mode, struct error *err) MUST_CHECK;
/* Like directory_make, but the result survives a crash of the host. */
int directory_make_durably(const char *path, mode_t mode, struct error *err) MUST_CHECK;
/* Calls fsync on a file or directory, so that its content survives a crash of the host. */
int file_flush(const char *path, struct error *err) MUST_CHECK;
/* Adds the sorted names of a directory's entries to an owning list. */
int directory_list(const char *path, struct list *names, struct error *err) MUST_CHECK;
/* Removes a file or a tree, if it exists. Does not follow symbolic links or cross mounts. */
int tree_remove(const char *path, struct error *err) MUST_CHECK;
