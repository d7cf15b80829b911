/* Files and directories on the local disk. These calls block. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/buffer.h"
#include "lib/error.h"
#include "lib/list.h"

bool file_exists(const char *path);
/* Appends the file to `content`; -EFBIG if it is over `limit`. */
int file_read(const char *path, size_t limit, struct buffer *content, struct error *err) MUST_CHECK;
/* The first line of a small file, for the caller to free; NULL if it cannot be read. */
char *file_read_line(const char *path);
/* The number after `key` at the start of a line, as in /proc/meminfo; -1 if there is none. */
int64_t file_read_number(const char *path, const char *key);

int file_write_all(int fd, const void *data, size_t length, struct error *err) MUST_CHECK;
/* Writes to a file that exists, as a kernel's control files do. */
int file_write_control(const char *path, const char *value, struct error *err) MUST_CHECK;
/* Replaces the file at one stroke. The result outlives a crash of the program, */
int file_replace(const char *path, struct bytes content, mode_t mode, struct error *err) MUST_CHECK;
/* and this one a crash of the host. */
int file_replace_durably(const char *path, struct bytes content, mode_t mode, struct error *err)
    MUST_CHECK;
/* Makes a new file that shares the blocks of `source`, on the same btrfs; returns it, open. */
int file_clone(const char *source, const char *destination, mode_t mode, int *fd, struct error *err)
    MUST_CHECK;

/* Makes a directory and those above it, where they are missing. */
int directory_make(const char *path, mode_t mode, struct error *err) MUST_CHECK;
/* The same, so that they outlive a crash of the host. */
int directory_make_durably(const char *path, mode_t mode, struct error *err) MUST_CHECK;
/* Makes the changes to its entries outlive a crash of the host. */
int file_flush(const char *path, struct error *err) MUST_CHECK;
/* Adds the names in a directory to an owning list, sorted. */
int directory_list(const char *path, struct list *names, struct error *err) MUST_CHECK;
/* Removes a file or a whole tree, following no link and entering no mount. Absence is success. */
int tree_remove(const char *path, struct error *err) MUST_CHECK;
