#include "cli/repo/branch.h"

#include <string.h>

#include "cli/repo/config.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define BRANCH_PREFIX "berth/"
/* In the reflog this is followed by the sandbox's HEAD, if it has one. */
#define REFLOG_FORMAT "berth pull %s"
#define COMMIT_MESSAGE "Uncommitted changes in the sandbox"

bool branch_name_is_valid(const char *name)
{
    AUTO_FREE char *ref = xasprintf("refs/heads/%s", name);

    return *name != '-' && !text_equal(name, "HEAD") &&
           git_test(&(struct git){"/"}, TEXTS("check-ref-format", ref));
}

char *branch_name_for(const char *sandbox_name, const char *sandbox_id)
{
    AUTO_FREE char *name = xasprintf(BRANCH_PREFIX "%s", sandbox_name ?: sandbox_id);

    for (char *each = name + strlen(BRANCH_PREFIX); *each; each++)
        if ((unsigned char)*each < 0x80 && !strchr(LETTERS DIGITS "._-", *each))
            *each = '-';
    /* Of the characters that are left, only a dot can make the name invalid. */
    if (!text_equal(name, BRANCH_PREFIX) && (!strchr(name, '.') || branch_name_is_valid(name)))
        return TAKE(name);
    return xasprintf(BRANCH_PREFIX "%s", sandbox_id);
}

static int read_reflog(struct branch *branch, const char *ref, struct error *err)
{
    AUTO_FREE char *own_message = xasprintf(REFLOG_FORMAT, branch->sandbox_id);
    AUTO_BUFFER struct buffer entries = {0};

    TRY(git_run(
        &branch->repository->git,
        TEXTS("log", "--walk-reflogs", "--no-show-signature", "--format=%H %T %P/%gs", ref, "--"),
        NULL, &entries, err));
    while (entries.length > 0) {
        AUTO_FREE char *line = git_next_item(&entries, '\n');
        char *rest = line;
        struct oid commit = oid_parse(strsep(&rest, " "));
        struct oid tree = oid_parse(strsep(&rest, " "));
        char *parents = strsep(&rest, "/");
        const char *head = text_after(rest, own_message);

        if (!head && !*branch->foreign.text) {
            branch->foreign = commit;
        } else if (head && !*branch->pulled.text) {
            branch->pulled = commit;
            branch->pulled_head = oid_parse(text_after(head, " "));
            branch->pulled_tree = tree;
            branch->pulled_parent = oid_parse(strsep(&parents, " "));
        }
    }
    /* The reflog may have expired, or been bypassed. */
    if (!oid_equal(branch->pulled, branch->tip))
        branch->foreign = branch->tip;
    return 0;
}

int branch_read(struct branch *branch, struct error *err)
{
    AUTO_FREE char *ref = xasprintf("refs/heads/%s", branch->name);

    branch->tip = git_resolve(&branch->repository->git, ref, "commit");
    return *branch->tip.text ? read_reflog(branch, ref, err) : 0;
}

bool branch_has(const struct branch *branch, struct oid head, struct oid tree)
{
    return oid_equal(branch->pulled_head, head) && oid_equal(branch->pulled_tree, tree) &&
           git_is_ancestor(&branch->repository->git, branch->pulled.text, branch->tip.text);
}

int branch_check(const struct branch *branch, const struct git *quarantined, struct oid head,
                 struct error *err)
{
    const struct repository *repository = branch->repository;
    AUTO_FREE char *line = xasprintf("\nbranch refs/heads/%s\n", branch->name);
    AUTO_BUFFER struct buffer worktrees = {0};

    if (*branch->foreign.text && !git_is_ancestor(quarantined, branch->foreign.text, head.text))
        return fail(err, EEXIST,
                    "%s in %s has commits that the sandbox does not have\n"
                    "Pull to another branch with --branch NAME, or rename or delete this one.",
                    branch->name, repository->top);
    TRY(git_run(&repository->git, TEXTS("worktree", "list", "--porcelain"), NULL, &worktrees, err));
    if (worktrees.data && strstr(worktrees.data, line))
        return fail(err, EBUSY,
                    "%s is checked out in %s or one of its worktrees\n"
                    "Switch to another branch first, or pull to one with --branch NAME.",
                    branch->name, repository->top);
    return 0;
}

/*
 * A commit of uncommitted changes replaces the previous one, unless the user has merged that. It
 * then builds on it, so that the next merge does not conflict with the last.
 */
static struct oid choose_parent(const struct branch *branch, struct oid head)
{
    const struct git *git = &branch->repository->git;

    if (!oid_equal(branch->pulled, branch->tip) || !*branch->pulled.text ||
        !oid_equal(branch->pulled_head, head) || oid_equal(branch->pulled, head))
        return head;
    if (git_is_ancestor(git, branch->pulled.text, "HEAD"))
        return branch->pulled;
    return branch->pulled_parent;
}

static int commit_tree(const struct branch *branch, struct oid tree, struct oid parent,
                       struct oid *commit, struct error *err)
{
    const struct git *git = &branch->repository->git;
    AUTO_FREE char *message =
        branch->needs_trailer
            ? xasprintf(COMMIT_MESSAGE "\n\n" SANDBOX_TRAILER ": %s", branch->sandbox_id)
            : xstrdup(COMMIT_MESSAGE);
    const char *const *command =
        TEXTS("commit-tree", "-m", message, tree.text, *parent.text ? "-p" : NULL, parent.text);
    AUTO_OWNING_LIST struct list with_identity = {0};

    if (git_read_oid(git, command, commit, err) == 0)
        return 0;
    /* Git makes no commit for a user who has told it no name or address. */
    list_add_copies(&with_identity, TEXTS("-c", ("user.name=" DEFAULT_GIT_NAME), "-c",
                                          ("user.email=" DEFAULT_GIT_EMAIL)));
    list_add_copies(&with_identity, command);
    return git_read_oid(git, list_array(&with_identity), commit, err);
}

int branch_write(struct branch *branch, struct oid head, struct oid tree, struct error *err)
{
    const struct git *git = &branch->repository->git;
    AUTO_FREE char *ref = xasprintf("refs/heads/%s", branch->name);
    AUTO_FREE char *message = xasprintf(REFLOG_FORMAT " %s", branch->sandbox_id, head.text);
    struct oid commit = choose_parent(branch, head);

    if (!oid_equal(git_resolve(git, commit.text, "tree"), tree))
        TRY(commit_tree(branch, tree, commit, &commit, err));
    /* This fails if the branch has moved since it was read. */
    TRY(git_run(git,
                TEXTS("update-ref", "--no-deref", "--create-reflog", "-m", message, ref,
                      commit.text, branch->tip.text),
                NULL, NULL, err));
    branch->pulled = commit;
    return 0;
}
