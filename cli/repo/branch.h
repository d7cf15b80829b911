/*
 * The branch that a pull writes. Its reflog tells the commits that pulls from this sandbox put
 * there, which a later pull may replace, from any others, which it may not.
 */
#pragma once

#include "cli/repo/repository.h"

/* Names the sandbox in a commit whose tree the sandbox has no record of having sent. */
#define SANDBOX_TRAILER "Berth-Sandbox"

struct branch {
    const struct repository *repository;
    const char *name, *sandbox_id;
    struct oid tip;     /* empty if the branch does not exist */
    struct oid foreign; /* the newest tip that did not come from this sandbox, if any */
    /* The last pull from this sandbox: the tip that it wrote, and the sandbox's HEAD and files. */
    struct oid pulled, pulled_head, pulled_tree;
    struct oid pulled_parent; /* the first parent of `pulled` */
    bool needs_trailer;       /* set by the caller before branch_write */
};

bool branch_name_is_valid(const char *name);
/* Returns the usual branch name for a sandbox, whose name may be NULL. The caller frees it. */
char *branch_name_for(const char *sandbox_name, const char *sandbox_id);
/* Fills in a branch whose first three members are set. */
int branch_read(struct branch *branch, struct error *err) MUST_CHECK;
/* Returns whether the branch has this state of the sandbox already. */
bool branch_has(const struct branch *branch, struct oid head, struct oid tree);
/* Fails if the branch is checked out, or if writing `head` would discard commits. */
int branch_check(const struct branch *branch, const struct git *quarantined, struct oid head,
                 struct error *err) MUST_CHECK;
/* Points the branch at `head`, with a commit on top if `tree` differs from it. Sets `pulled`. */
int branch_write(struct branch *branch, struct oid head, struct oid tree, struct error *err)
    MUST_CHECK;
