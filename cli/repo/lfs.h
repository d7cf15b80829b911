/* Carries the files that Git LFS keeps beside a repository's objects. */
#pragma once

#include "cli/repo/archive.h"
#include "cli/repo/repository.h"

/*
 * In both directions, `revisions` has a line for each argument of git rev-list, and the files are
 * those whose pointers are among the objects that it lists.
 */

/* Adds the files under git/lfs. Leaves out those that the user has not fetched. */
int lfs_add_to_archive(const struct repository *repository, const char *revisions, struct tar *tar,
                       struct error *err) MUST_CHECK;
/*
 * Downloads the files that the repository lacks into its scratch directory, and verifies them. Adds
 * their ids to the owning list `downloaded`, and counts those that the sandbox lacks too.
 */
int lfs_download(struct repository *repository, const struct git *quarantined,
                 const char *sandbox_id, const char *revisions, struct list *downloaded,
                 int *missing, struct error *err) MUST_CHECK;
/* Moves the downloaded files into the repository. */
int lfs_accept(struct repository *repository, const struct list *downloaded, struct error *err)
    MUST_CHECK;
