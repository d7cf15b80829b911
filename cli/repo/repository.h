/* The user's repository on this machine, and its submodules. */
#pragma once

#include "cli/repo/git.h"
#include "cli/repo/notes.h"

#define AUTO_REPOSITORIES AUTO(repositories_done)
/* The mode of a submodule in a tree or an index. */
#define SUBMODULE_MODE "160000"

struct repository {
    struct git git; /* runs in `top` */
    char *top;      /* of the working tree */
    char *path;     /* from the outermost repository: empty, or ending with a slash */
    char *index, *objects, *common_directory;
    bool uses_sha256;
    bool hides_untracked;      /* it or a parent has status.showUntrackedFiles=no */
    struct list worktrees;     /* owns the paths of the linked worktrees inside this one */
    struct repository *parent; /* NULL for the outermost one */
    char *scratch;             /* see repository_scratch */
};

/* What a working tree holds. */
struct work_state {
    struct oid head;  /* empty if there is no commit yet */
    struct oid index; /* a tree with what is staged */
    struct oid tree;  /* a tree with all files that are not ignored */
};

/*
 * Adds to a list the repository that contains `directory`, and then each submodule that is checked
 * out, after its parent. Any other repository in the working tree counts as a submodule, unless
 * it is a linked worktree or has no commit. Names the repository on standard error if `directory`
 * is not its top. Fails for one that contains the home directory.
 */
int repositories_open(const char *directory, struct list *repositories, struct error *err)
    MUST_CHECK;
void repositories_done(struct list *repositories);

/*
 * Gives the path of a file in a directory that is removed by repositories_done. It is on the same
 * file system as the repository's objects. The caller frees the path.
 */
int repository_scratch(struct repository *repository, const char *name, char **path,
                       struct error *err) MUST_CHECK;
/*
 * Stores the working tree as objects, as git stash does, and notes what it has to leave out.
 * Changes no file, index or ref.
 */
int repository_read_state(struct repository *repository, struct work_state *state,
                          struct notes *left_out, struct error *err) MUST_CHECK;
/* Returns a setting, or NULL. `type` is --path or --no-type. The caller frees the result. */
char *repository_setting(const struct git *git, const char *type, const char *name);
