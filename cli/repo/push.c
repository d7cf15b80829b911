#include "cli/repo/push.h"

#include <limits.h>
#include <string.h>

#include "cli/client/client.h"
#include "cli/repo/config.h"
#include "cli/repo/guest.h"
#include "cli/repo/lfs.h"
#include "lib/alloc.h"
#include "lib/os/file.h"

/* What goes to the sandbox of one repository or submodule. */
struct part {
    struct repository *repository;
    struct work_state now;
    struct work_state sent; /* each id is empty unless both sides have the object */
    bool is_first;
    const char *branch; /* a full ref name, or NULL if HEAD is detached */
};

static void add_revision(struct buffer *revisions, const char *sign, struct oid oid)
{
    if (*oid.text)
        buffer_printf(revisions, "%s%s\n", sign, oid.text);
}

/* The trees of the files as they are now, without what the sandbox has. */
static void add_tree_revisions(const struct part *part, struct buffer *revisions)
{
    add_revision(revisions, "", part->now.index);
    add_revision(revisions, "", part->now.tree);
    add_revision(revisions, "^", part->sent.tree);
    if (*part->sent.head.text)
        buffer_printf(revisions, "^%s^{tree}\n", part->sent.head.text);
}

/* The pack comes with its index, which would take a guest much longer to make. */
static int add_pack(const struct part *part, const char *revisions, struct tar *tar,
                    struct error *err)
{
    AUTO_BUFFER struct buffer checksums = {0};
    AUTO_FREE char *base = NULL;

    TRY(repository_scratch(part->repository, "pack", &base, err));
    TRY(git_run(&part->repository->git,
                TEXTS("pack-objects", "--quiet", "--revs", "--delta-base-offset", "--non-empty",
                      "--include-tag", base),
                revisions, &checksums, err));
    TRY(tar_add_directory(tar, "git/objects/pack", err));
    while (checksums.length > 0) {
        AUTO_FREE char *checksum = git_next_item(&checksums, '\n');

        for (const char *const *suffix = TEXTS("pack", "idx"); *suffix; suffix++) {
            AUTO_FREE char *name = xasprintf("git/objects/pack/pack-%s.%s", checksum, *suffix);
            AUTO_FREE char *path = xasprintf("%s-%s.%s", base, checksum, *suffix);

            TRY(tar_add_file(tar, name, path, err));
        }
    }
    return 0;
}

/* Only branches and tags in the history of HEAD are sent, so no other work goes with them. */
static int add_refs(const struct part *part, struct tar *tar, struct error *err)
{
    AUTO_BUFFER struct buffer refs = {0}, head = {0};

    if (*part->now.head.text)
        TRY(git_run(&part->repository->git,
                    TEXTS("for-each-ref", "--format=%(objectname) %(refname)", "--merged",
                          part->now.head.text, "refs/heads", "refs/remotes", "refs/tags"),
                    NULL, &refs, err));
    buffer_printf(&refs, "%s refs/berth-sent\n", part->now.tree.text);
    buffer_printf(&head, "%s%s\n", part->branch ? "ref: " : "",
                  part->branch ?: part->now.head.text);
    TRY(tar_add_directory(tar, "git/refs", err));
    TRY(tar_add_bytes(tar, "git/packed-refs", buffer_bytes(&refs), err));
    return tar_add_bytes(tar, "git/HEAD", buffer_bytes(&head), err);
}

static int add_settings(const struct part *part, struct tar *tar, struct error *err)
{
    AUTO_BUFFER struct buffer config = {0}, excludes = {0};

    TRY(config_for_guest(part->repository, &config, err));
    TRY(excludes_for_guest(part->repository, &excludes, err));
    TRY(tar_add_directory(tar, "git/hooks", err));
    TRY(tar_add_bytes(tar, "git/config", buffer_bytes(&config), err));
    return tar_add_bytes(tar, "git/info/exclude", buffer_bytes(&excludes), err);
}

/* If the sandbox's files are one of the new commits' trees, its work has been merged. */
static int add_new_trees(const struct part *part, struct tar *tar, struct error *err)
{
    AUTO_BUFFER struct buffer revisions = {0}, trees = {0};

    add_revision(&revisions, "", part->now.head);
    add_revision(&revisions, "^", part->sent.head);
    if (*part->now.head.text && !oid_equal(part->now.head, part->sent.head))
        TRY(git_run(&part->repository->git, TEXTS("rev-list", "--format=%T", "--stdin"),
                    revisions.data, &trees, err));
    return tar_add_bytes(tar, "trees", buffer_bytes(&trees), err);
}

static int add_changed_paths(const struct part *part, struct tar *tar, struct error *err)
{
    AUTO_BUFFER struct buffer paths = {0};

    TRY(git_run(&part->repository->git,
                TEXTS("diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none",
                      part->sent.tree.text, part->now.tree.text),
                NULL, &paths, err));
    return tar_add_bytes(tar, "paths", buffer_bytes(&paths), err);
}

static int add_part(const struct part *part, struct tar *tar, struct error *err)
{
    AUTO_FREE char *shallow = xasprintf("%s/shallow", part->repository->common_directory);
    AUTO_BUFFER struct buffer revisions = {0};

    add_tree_revisions(part, &revisions);
    TRY(lfs_add_to_archive(part->repository, revisions.data, tar, err));
    add_revision(&revisions, "", part->now.head);
    add_revision(&revisions, "^", part->sent.head);
    TRY(add_pack(part, revisions.data, tar, err));
    if (file_exists(shallow))
        TRY(tar_add_file(tar, part->is_first ? "git/shallow" : "shallow", shallow, err));
    if (*part->sent.tree.text)
        TRY(add_changed_paths(part, tar, err));
    if (!part->is_first)
        return add_new_trees(part, tar, err);
    TRY(add_refs(part, tar, err));
    return add_settings(part, tar, err);
}

static int read_sent(struct part *part, const char *sandbox_id, bool force, struct error *err)
{
    const struct repository *repository = part->repository;
    struct work_state claimed = {0};

    if (sandbox_id)
        TRY(guest_read_sent(sandbox_id, repository->path, &claimed, err));
    part->is_first = !*claimed.tree.text;
    part->sent.head = git_resolve(&repository->git, claimed.head.text, "commit");
    part->sent.tree = git_resolve(&repository->git, claimed.tree.text, "tree");
    if (*claimed.head.text && !*part->sent.head.text && !force)
        return fail(err, EINVAL,
                    "the sandbox was given the commit %.12s, which %s does not have\n"
                    "Push from the same repository, or fetch that commit first.",
                    claimed.head.text, repository->top);
    return 0;
}

static int prepare_part(struct push *push, struct part *part, struct tar *tar, struct error *err)
{
    struct repository *repository = part->repository;
    AUTO_BUFFER struct buffer output = {0};

    TRY(repository_read_state(repository, &part->now, err));
    if (git_run(&repository->git, TEXTS("symbolic-ref", "--quiet", "HEAD"), NULL, &output, err) <
            0 &&
        err->code != ESRCH)
        return failed(err);

    AUTO_FREE char *branch = git_next_item(&output, '\n');
    part->branch = branch;
    list_add_copies(&push->arguments, TEXTS(repository->path, branch ?: GUEST_NONE,
                                            *part->now.head.text ? part->now.head.text : GUEST_NONE,
                                            part->now.index.text, part->now.tree.text));
    return add_part(part, tar, err);
}

int push_prepare(struct push *push, const char *directory, const char *sandbox_id, bool force,
                 struct error *err)
{
    AUTO_TAR struct tar tar = {0};

    TRY(repositories_open(directory, &push->repositories, err));

    struct repository *outermost = push->repositories.items[0];
    const char *name = strrchr(outermost->top, '/') + 1;
    push->upload = id_new("push_");
    list_add_copies(&push->arguments,
                    TEXTS(push->upload.text, *name ? name : "repo", force ? "yes" : "no"));
    TRY(repository_scratch(outermost, "upload.tar", &push->archive, err));
    TRY(tar_open(&tar, push->archive, err));
    for (size_t i = 0; i < push->repositories.count; i++) {
        struct part part = {push->repositories.items[i]};

        TRY(read_sent(&part, sandbox_id, force, err));
        if (i == 0)
            push->is_first = part.is_first;
        FORMAT(tar.prefix, "%s/%zu/", push->upload.text, i);
        TRY(prepare_part(push, &part, &tar, err));
    }
    return tar_finish(&tar, err);
}

int push_send(const struct push *push, const char *sandbox_id, struct error *err)
{
    AUTO_FCLOSE FILE *archive = fopen(push->archive, "re");
    AUTO_BUFFER struct buffer directory = {0};
    struct guest_output output = {.buffer = &directory, .maximum = PATH_MAX};

    if (!archive)
        return fail_errno(err, "%s", push->archive);
    if (client_call((struct api_request){"PUT",
                                         API_PATH("/sandboxes/%s/files?path=%s/%s.tar", sandbox_id,
                                                  GUEST_STATE_DIRECTORY, push->upload.text),
                                         .upload_file = archive, .interruptible = true},
                    err) < 0)
        return fail_context(err, strstr(err->message, strerror(ENOSPC))
                                     ? "the sandbox's disk is full"
                                     : "send the repository");
    /* From here on a signal would only hide the outcome from the user. */
    TRY(guest_run_script(sandbox_id, "receive.sh", list_array(&push->arguments), false, &output,
                         err));
    return push->is_first ? guest_set_directory(sandbox_id, &directory, err) : 0;
}

void push_done(struct push *push)
{
    repositories_done(&push->repositories);
    list_done_owning(&push->arguments);
    free(push->archive);
}

int repo_push(const char *directory, const char *sandbox_id, bool force, struct error *err)
{
    AUTO_PUSH struct push push = {0};

    TRY(push_prepare(&push, directory, sandbox_id, force, err));
    return push_send(&push, sandbox_id, err);
}
