/* Writes the tar archive in which a repository goes to a sandbox. */
#pragma once

#include "lib/buffer.h"
#include "lib/error.h"

#define AUTO_TAR AUTO(tar_done)

struct tar {
    struct archive *archive;
    char prefix[128]; /* put before the name of each entry */
};

int tar_open(struct tar *tar, const char *path, struct error *err) MUST_CHECK;
int tar_add_directory(struct tar *tar, const char *name, struct error *err) MUST_CHECK;
int tar_add_bytes(struct tar *tar, const char *name, struct bytes content, struct error *err)
    MUST_CHECK;
/* Adds the content of the file at `path`. Fails with -ENOENT, and adds nothing, if it is missing.
 */
int tar_add_file(struct tar *tar, const char *name, const char *path, struct error *err) MUST_CHECK;
int tar_finish(struct tar *tar, struct error *err) MUST_CHECK;
void tar_done(struct tar *tar);
