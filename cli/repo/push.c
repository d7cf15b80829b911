#include "cli/repo/push.h"

#include <limits.h>
#include <string.h>

#include "cli/client/progress.h"
#include "cli/client/sandbox.h"
#include "cli/repo/branch.h"
#include "cli/repo/config.h"
#include "cli/repo/guest.h"
#include "cli/repo/lfs.h"
#include "cli/repo/pull_log.h"
#include "lib/alloc.h"
#include "lib/os/file.h"

/* What goes to the sandbox of one repository or submodule. */
struct part {
    struct repository *repository;
    const json_t *sandbox; /* NULL if it has yet to be made */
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

/*
 * Lists the new commits, children first, so that the sandbox can tell which of its work has been
 * merged.
 */
static int add_new_commits(const struct part *part, struct tar *tar, struct error *err)
{
    AUTO_BUFFER struct buffer revisions = {0}, commits = {0};

    add_revision(&revisions, "", part->now.head);
    add_revision(&revisions, "^", part->sent.head);
    if (*part->now.head.text && !oid_equal(part->now.head, part->sent.head))
        TRY(git_run(
            &part->repository->git,
            TEXTS("rev-list", "--topo-order", "--no-commit-header", "--stdin",
                  ("--format=%H %T %(trailers:key=" SANDBOX_TRAILER ",valueonly,separator=%x20)")),
            revisions.data, &commits, err));
    return tar_add_bytes(tar, "commits", buffer_bytes(&commits), err);
}

/* A new path needs a look at what is in its way, so then the sandbox is given no such shortcut. */
static int add_changed_paths(const struct part *part, struct tar *tar, struct error *err)
{
    AUTO_BUFFER struct buffer added = {0}, paths = {0};

    TRY(git_run(&part->repository->git,
                TEXTS("diff-tree", "-r", "--diff-filter=A", "--ignore-submodules=none",
                      part->sent.tree.text, part->now.tree.text),
                NULL, &added, err));
    if (added.length > 0)
        return 0;
    TRY(git_run(&part->repository->git,
                TEXTS("diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none",
                      part->sent.tree.text, part->now.tree.text),
                NULL, &paths, err));
    return tar_add_bytes(tar, "paths", buffer_bytes(&paths), err);
}

/* The sandbox compares its files with the trees of these pulls, so it needs those too. */
static int add_pull_log(const struct part *part, struct buffer *revisions, struct tar *tar,
                        struct error *err)
{
    AUTO_FREE char *pulls = pull_log_read(part->sandbox, part->repository);

    if (*pulls)
        TRY(tar_add_bytes(tar, "pulled", (struct bytes){pulls, strlen(pulls)}, err));
    for (char *rest = pulls; strsep(&rest, ":") && rest;) {
        struct oid tree = oid_parse(strsep(&rest, " "));

        add_revision(revisions, "", git_resolve(&part->repository->git, tree.text, "tree"));
    }
    return 0;
}

static int add_part(const struct part *part, struct tar *tar, struct error *err)
{
    AUTO_FREE char *shallow = xasprintf("%s/shallow", part->repository->common_directory);
    AUTO_BUFFER struct buffer revisions = {0};

    add_tree_revisions(part, &revisions);
    TRY(lfs_add_to_archive(part->repository, revisions.data, tar, err));
    add_revision(&revisions, "", part->now.head);
    add_revision(&revisions, "^", part->sent.head);
    if (!part->is_first)
        TRY(add_pull_log(part, &revisions, tar, err));
    TRY(add_pack(part, revisions.data, tar, err));
    if (file_exists(shallow))
        TRY(tar_add_file(tar, part->is_first ? "git/shallow" : "shallow", shallow, err));
    if (*part->sent.tree.text)
        TRY(add_changed_paths(part, tar, err));
    if (!part->is_first)
        return add_new_commits(part, tar, err);
    TRY(add_refs(part, tar, err));
    return add_settings(part, tar, err);
}

static int read_sent(struct part *part, bool force, struct error *err)
{
    const struct repository *repository = part->repository;
    struct work_state claimed = {0};

    if (part->sandbox)
        TRY(guest_read_sent(json_get_text(part->sandbox, "id"), repository->path, &claimed, err));
    part->is_first = !*claimed.tree.text;
    git_resolve_all(&repository->git,
                    (struct git_lookup[]){{claimed.head.text, "commit", &part->sent.head},
                                          {claimed.tree.text, "tree", &part->sent.tree},
                                          {0}});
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

    TRY(repository_read_state(repository, &part->now, &push->left_out, err));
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
    SHOW_PROGRESS("Reading the repository");

    TRY(repositories_open(directory, &push->repositories, err));
    if (sandbox_id)
        TRY(sandbox_get(sandbox_id, &push->sandbox, err));

    struct repository *outermost = push->repositories.items[0];
    const char *name = strrchr(outermost->top, '/') + 1;
    push->upload = id_new("push_");
    list_add_copies(&push->arguments, TEXTS(push->upload.text, *name ? name : "repo",
                                            force ? "yes" : "no", sandbox_id ?: GUEST_NONE));
    TRY(repository_scratch(outermost, "upload.tar", &push->archive, err));
    TRY(tar_open(&tar, push->archive, err));
    for (size_t i = 0; i < push->repositories.count; i++) {
        struct part part = {push->repositories.items[i], push->sandbox};

        TRY(read_sent(&part, force, err));
        if (i == 0)
            push->is_first = part.is_first;
        FORMAT(tar.prefix, "%s/%zu/", push->upload.text, i);
        if (prepare_part(push, &part, &tar, err) < 0)
            return fail_context(err, "read %s on this machine", part.repository->top);
    }
    return tar_finish(&tar, err);
}

int push_send(const struct push *push, const char *sandbox_id, struct error *err)
{
    AUTO_FCLOSE FILE *archive = fopen(push->archive, "re");
    AUTO_BUFFER struct buffer directory = {0}, left_out = {0};
    struct guest_output output = {.buffer = &directory, .maximum = PATH_MAX};
    SHOW_PROGRESS("Sending the repository");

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
    /* From here on a signal would hide the outcome from the user, so it takes two. */
    if (guest_run_script(sandbox_id, "receive.sh", list_array(&push->arguments), false, &output,
                         err) < 0)
        return err->code == EINTR
                   ? fail(err, EINTR, "interrupted; the sandbox may still finish the push")
                   : failed(err);
    TRY(pull_log_remove(push->sandbox, &push->repositories, err));
    notes_append(&push->left_out, "Not sent to the sandbox:", &left_out);
    fputs(left_out.data ?: "", stderr);
    return push->is_first ? guest_set_directory(sandbox_id, &directory, err) : 0;
}

void push_done(struct push *push)
{
    repositories_done(&push->repositories);
    list_done_owning(&push->arguments);
    json_decref(push->sandbox);
    free(push->archive);
    notes_done(&push->left_out);
}

int repo_push(const char *directory, const char *sandbox_id, bool force, struct error *err)
{
    AUTO_PUSH struct push push = {0};

    TRY(push_prepare(&push, directory, sandbox_id, force, err));
    return push_send(&push, sandbox_id, err);
}
