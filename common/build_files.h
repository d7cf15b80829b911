/*
 * Packs the files that a COPY, an ADD or a bind mount reads, as a tar archive of items numbered
 * from 0: a directory as N.d, and a file as N/NAME. The `berth` command packs local files with
 * this, and the guest's archiver those of a stage, a URL or a repository.
 */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/list.h"

#define AUTO_FILE_TREE AUTO(file_tree_done)

/* A directory to copy from. */
struct file_tree {
    char *directory;     /* absolute, with no links */
    struct list ignored; /* patterns as in .dockerignore */
    bool is_local;       /* its files become root's; those of other trees keep their owners */
};

/* What one instruction reads. */
struct file_selection {
    const struct list *patterns; /* globs */
    const struct list *excluded; /* patterns as in .dockerignore, relative to each match; or NULL */
    bool keeps_parents;          /* a match keeps its path, or the part of it after /./ */
};

void file_tree_done(struct file_tree *tree);

/* Writes the archive to `fd`. It has no items if there are only wildcards, which match nothing. */
int build_files_pack(const struct file_tree *tree, const struct file_selection *selection, int fd,
                     size_t *item_count, struct error *err) MUST_CHECK;
