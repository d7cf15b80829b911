#include "cli/repo/pull.h"

#include <string.h>

#include "cli/client/sandbox.h"
#include "cli/repo/branch.h"
#include "cli/repo/changes.h"
#include "cli/repo/guest.h"
#include "cli/repo/ignored.h"
#include "cli/repo/lfs.h"
#include "cli/repo/pull_log.h"
#include "cli/repo/quarantine.h"
#include "lib/alloc.h"
#include "schemas/lifecycle.h"
#include "schemas/timer_action.h"

/* How many of its commits the user's repository offers, if it lacks the one that was sent. */
#define OFFERED_COMMITS "--max-count=500"
/* If berth is killed, the copy of a sandbox that is not running is deleted after this long. */
#define COPY_IDLE_TIMEOUT "10m"

/* What comes back of one repository or submodule. */
struct part {
    struct repository *repository;
    struct branch branch;
    struct work_state sent;   /* as the sandbox claims */
    struct work_state shared; /* those ids of `sent` whose objects are here */
    struct oid own_head;      /* the user's HEAD */
    struct quarantine received;
    struct list lfs_objects;
    bool has_work;           /* false for a submodule that needs no branch */
    bool has_submodule_work; /* its tree may still change, in link_submodule */
};

struct pull {
    const char *sandbox_id, *branch;
    json_t *sandbox;
    bool reads_copy;
    struct list repositories;
    struct part *parts; /* one for each repository */
    struct changes changes;
    struct notes left_out;
    struct list replaced; /* owns the paths of the ignored files that a merge would overwrite */
    int missing_lfs_objects;
};

static void pull_done(struct pull *pull)
{
    for (size_t i = 0; pull->parts && i < pull->repositories.count; i++) {
        quarantine_done(&pull->parts[i].received);
        list_done_owning(&pull->parts[i].lfs_objects);
    }
    free(pull->parts);
    json_decref(pull->sandbox);
    changes_done(&pull->changes);
    notes_done(&pull->left_out);
    list_done_owning(&pull->replaced);
    repositories_done(&pull->repositories);
}

static void add_known(struct list *known, struct oid oid)
{
    /* Git leaves out a commit's files only if its tree is named too. */
    if (*oid.text) {
        list_add(known, xstrdup(oid.text));
        list_add_format(known, "%s^{tree}", oid.text);
    }
}

static int add_recent_commits(const struct git *git, struct list *known, struct error *err)
{
    AUTO_BUFFER struct buffer lines = {0};

    TRY(git_run(git, TEXTS("rev-list", OFFERED_COMMITS, "--branches", "--remotes"), NULL, &lines,
                err));
    while (lines.length > 0)
        list_add(known, git_next_item(&lines, '\n'));
    return 0;
}

static int receive_objects(const struct pull *pull, struct part *part, const char *source_id,
                           struct error *err)
{
    const struct git *git = &part->repository->git;
    AUTO_OWNING_LIST struct list request = {0};

    git_resolve_all(git, (struct git_lookup[]){{part->sent.head.text, "commit", &part->shared.head},
                                               {part->sent.tree.text, "tree", &part->shared.tree},
                                               {"HEAD", "commit", &part->own_head},
                                               {0}});

    /* The sandbox may have cloned a newer state of the repository, or another one altogether. */
    bool is_unknown = *part->sent.head.text && !*part->shared.head.text;
    list_add(&request, pull_log_read(pull->sandbox, part->repository));
    add_known(&request, part->shared.head);
    add_known(&request, part->shared.tree);
    add_known(&request, part->branch.pulled_head);
    add_known(&request, part->branch.pulled_tree);
    if (is_unknown)
        TRY(add_recent_commits(git, &request, err));
    TRY(quarantine_receive(&part->received, part->repository, source_id, list_array(&request),
                           err));
    /* The pack may have brought the tree of the last push. */
    if (!*part->shared.tree.text)
        part->shared.tree = git_resolve(&part->received.git, part->sent.tree.text, "tree");
    if (is_unknown && *part->received.head.text && *part->own_head.text &&
        !git_test(&part->received.git, TEXTS("merge-base", "HEAD", part->received.head.text)))
        return fail(err, EINVAL, "the sandbox's repository has no history in common with %s",
                    part->repository->top);
    return 0;
}

static int receive_lfs_objects(struct pull *pull, struct part *part, const char *source_id,
                               struct error *err)
{
    const struct quarantine *received = &part->received;
    AUTO_BUFFER struct buffer revisions = {0};

    buffer_printf(&revisions, "%s\n", received->tree.text);
    if (*received->head.text)
        buffer_printf(&revisions, "%s\n", received->head.text);
    if (*part->sent.head.text)
        buffer_printf(&revisions, "^%s\n^%s^{tree}\n", part->sent.head.text, part->sent.head.text);
    return lfs_download(part->repository, &received->git, source_id, revisions.data,
                        &part->lfs_objects, &pull->missing_lfs_objects, err);
}

/* Receives and checks a part, and changes nothing in its repository. */
static int receive(struct pull *pull, struct part *part, const char *source_id, struct error *err)
{
    struct repository *repository = part->repository;
    const struct quarantine *received = &part->received;

    part->branch = (struct branch){repository, pull->branch, pull->sandbox_id};
    TRY(branch_read(&part->branch, err));
    TRY(guest_read_sent(source_id, repository->path, &part->sent, err));
    if (!*part->sent.tree.text && repository->parent)
        return 0;
    if (!*part->sent.tree.text)
        return fail(err, ENOENT, "the sandbox has no repository; berth push sends it one");
    TRY(receive_objects(pull, part, source_id, err));
    if (!*received->tree.text)
        return 0;

    part->has_work = !repository->parent || part->has_submodule_work ||
                     !oid_equal(received->head, part->sent.head) ||
                     !oid_equal(received->tree, part->sent.tree);
    if (!part->has_work)
        return 0;
    TRY(changes_add(&pull->changes, &received->git, repository->path,
                    &(struct work_state){part->sent.head, .tree = part->shared.tree},
                    &(struct work_state){received->head, .tree = received->tree}, err));
    /* The sandbox has no record of the tree that link_submodule makes. */
    part->branch.needs_trailer = part->has_submodule_work;
    TRY(ignored_find_replaced(repository, part->own_head, received, &pull->replaced, err));
    return receive_lfs_objects(pull, part, source_id, err);
}

static struct part *parent_of(struct pull *pull, const struct part *part)
{
    for (struct part *each = pull->parts; each < part; each++)
        if (each->repository == part->repository->parent)
            return each;
    return NULL;
}

/* Submodules come first, because a parent has work if one of them has. */
static int receive_all(struct pull *pull, const char *source_id, struct error *err)
{
    pull->parts = xcalloc(pull->repositories.count, sizeof(*pull->parts));
    for (size_t i = 0; i < pull->repositories.count; i++)
        pull->parts[i].repository = pull->repositories.items[i];
    for (size_t i = pull->repositories.count; i-- > 0;) {
        struct part *part = &pull->parts[i], *parent = parent_of(pull, part);

        TRY(receive(pull, part, source_id, err));
        if (part->has_work && parent)
            parent->has_submodule_work = true;
    }
    return 0;
}

/* Reads a copy with no network, so that the sandbox itself stays as it is. */
static int receive_from_copy(struct pull *pull, struct error *err)
{
    const json_t *sandbox = pull->sandbox;
    struct create_options create = {.snapshot = json_get_text(sandbox, "latest_snapshot_id"),
                                    .idle_timeout = COPY_IDLE_TIMEOUT,
                                    .idle_action = timer_action_name(TIMER_ACTION_DELETE)};
    json_auto_t *checkpoint = NULL;
    struct error cleanup_error;
    struct id copy;

    if (sandbox_state_parse(json_get_text(sandbox, "state")) != STATE_FAILED) {
        TRY(sandbox_run_action(pull->sandbox_id, "checkpoint", json_object(), &checkpoint, err));
        create.snapshot = json_get_text(checkpoint, "snapshot_id");
    }
    if (!create.snapshot)
        return fail(err, ENOENT, "the sandbox has failed, and has no snapshot");
    TRY(sandbox_create(&create, &copy, err));

    int result = receive_all(pull, copy.text, err);
    if (sandbox_delete(copy.text, &cleanup_error) < 0)
        fprintf(stderr, "berth: %s was not deleted: %s\n", copy.text, cleanup_error.message);
    return result;
}

/* Makes the parent's tree refer to the commit that has a submodule's uncommitted changes. */
static int link_submodule(struct part *parent, const struct part *submodule, struct error *err)
{
    const char *start = submodule->repository->path + strlen(parent->repository->path);
    AUTO_FREE char *path = xstrndup(start, strlen(start) - 1);
    AUTO_FREE char *index = NULL;

    TRY(repository_scratch(parent->repository, "index", &index, err));

    struct git git = {parent->repository->top, index};
    TRY(git_run(&git, TEXTS("read-tree", parent->received.tree.text), NULL, NULL, err));
    TRY(git_run(&git,
                TEXTS("update-index", "--add", "--replace", "--cacheinfo", SUBMODULE_MODE,
                      submodule->branch.pulled.text, path),
                NULL, NULL, err));
    return git_read_oid(&git, TEXTS("write-tree"), &parent->received.tree, err);
}

static bool is_up_to_date(const struct part *part)
{
    return branch_has(&part->branch, part->received.head, part->received.tree);
}

/* No branch is written unless all of them can be. */
static int accept_all(struct pull *pull, struct error *err)
{
    struct part *end = pull->parts + pull->repositories.count;

    for (struct part *part = pull->parts; part < end; part++)
        if (part->has_work && (part->has_submodule_work || !is_up_to_date(part)))
            TRY(branch_check(&part->branch, &part->received.git, part->received.head, err));
    for (struct part *part = pull->parts; part < end; part++) {
        if (part->has_work) {
            if (pull->reads_copy)
                TRY(pull_log_add(
                    pull->sandbox_id, part->repository, &part->sent,
                    &(struct work_state){part->received.head, .tree = part->received.tree}, err));
            TRY(lfs_accept(part->repository, &part->lfs_objects, err));
            TRY(quarantine_accept(&part->received, part->repository, err));
        }
    }
    for (struct part *part = end; part-- > pull->parts;) {
        struct part *parent = parent_of(pull, part);

        if (!part->has_work)
            continue;
        if (!is_up_to_date(part))
            TRY(branch_write(&part->branch, part->received.head, part->received.tree, err));
        if (parent && parent->has_work && !oid_equal(part->branch.pulled, part->received.head))
            TRY(link_submodule(parent, part, err));
    }
    return 0;
}

static bool was_received(const struct pull *pull, const char *path)
{
    for (size_t i = 0; i < pull->repositories.count; i++)
        if (text_equal(pull->parts[i].repository->path, path))
            return *pull->parts[i].received.tree.text;
    return false;
}

static void note_submodule(struct pull *pull, const char *path)
{
    if (!was_received(pull, path))
        notes_add(&pull->left_out,
                  "%.200s is a repository of its own, and its files were not pulled. "
                  "berth cp can copy them.",
                  path);
}

static void note_left_out(struct pull *pull)
{
    const struct list *moved = &pull->changes.submodules;

    for (size_t i = 0; i < moved->count; i++)
        note_submodule(pull, moved->items[i]);
    for (struct part *part = pull->parts; part < pull->parts + pull->repositories.count; part++) {
        while (part->received.messages.length > 0) {
            AUTO_FREE char *line = git_next_item(&part->received.messages, '\n');
            const char *edited = text_after(line, "submodule ");
            AUTO_FREE char *path =
                edited ? xasprintf("%s%s/", part->repository->path, edited) : NULL;

            if (!path)
                notes_add_message(&pull->left_out, part->repository->path, line);
            else if (!text_is_one_of(path, list_array(moved)))
                note_submodule(pull, path);
        }
    }
}

static void list_replaced(const struct pull *pull, struct buffer *text)
{
    for (size_t i = 0; i < pull->replaced.count; i++) {
        AUTO_FREE char *path = text_printable(pull->replaced.items[i]);

        buffer_printf(text, "  %s\n", path);
    }
}

static int refuse_replaced(const struct pull *pull, struct error *err)
{
    AUTO_BUFFER struct buffer paths = {0};

    list_replaced(pull, &paths);
    /* The advice comes first, because a long message is cut short. */
    return fail(
        err, EEXIST,
        "merging the sandbox's work would overwrite files that you ignore\n"
        "Move these away and pull again, or run berth pull --allow-ignored (%zu in all):\n%.*s",
        pull->replaced.count, (int)paths.length - 1, paths.data);
}

/* This line may be all that the user sees, so it says whether there is more to read. */
static char *describe(const struct pull *pull)
{
    AUTO_FREE char *changes = changes_describe(&pull->changes);

    return xasprintf("%s%s", changes, pull->left_out.count > 0 ? "; not all was pulled" : "");
}

static char *summarize(const struct pull *pull, const struct pull_result *result)
{
    struct buffer text = {0};

    buffer_printf(&text, "%s: %s\n%s", result->branch, result->changes,
                  pull->changes.details.data ?: "");
    for (size_t i = 1; i < pull->repositories.count; i++) {
        AUTO_FREE char *path = text_printable(pull->parts[i].repository->path);

        if (pull->parts[i].has_work)
            buffer_printf(&text, "The submodule %s has a branch %s too.\n", path, result->branch);
    }
    notes_append(&pull->left_out, "Left in the sandbox:", &text);
    if (pull->missing_lfs_objects > 0)
        buffer_printf(&text, "LFS files whose content neither side has: %d.\n",
                      pull->missing_lfs_objects);
    if (pull->replaced.count > 0)
        buffer_printf(&text,
                      "WARNING: merging or checking out %s overwrites files that you ignore:\n",
                      result->branch);
    list_replaced(pull, &text);
    return buffer_take_text(&text);
}

int repo_pull(const char *directory, const char *sandbox_id, const struct pull_options *options,
              struct pull_result *result, struct error *err)
{
    AUTO(pull_done) struct pull pull = {sandbox_id};
    const struct pull_options chosen = options ? *options : (struct pull_options){0};

    if (chosen.branch && !branch_name_is_valid(chosen.branch))
        return fail(err, EINVAL, "'%s' is not a valid name for a branch", chosen.branch);
    TRY(repositories_open(directory, &pull.repositories, err));
    TRY(sandbox_get(sandbox_id, &pull.sandbox, err));

    AUTO_FREE char *name =
        xstrdup(chosen.branch) ?: branch_name_for(json_get_text(pull.sandbox, "name"), sandbox_id);
    pull.branch = name;
    pull.reads_copy = sandbox_state_parse(json_get_text(pull.sandbox, "state")) != STATE_RUNNING;
    if (pull.reads_copy)
        TRY(receive_from_copy(&pull, err));
    else
        TRY(receive_all(&pull, sandbox_id, err));
    if (pull.replaced.count > 0 && !chosen.allow_ignored)
        return refuse_replaced(&pull, err);
    TRY(accept_all(&pull, err));
    note_left_out(&pull);
    result->branch = text_printable(name);
    result->changes = describe(&pull);
    result->summary = summarize(&pull, result);
    return 0;
}

void pull_result_done(struct pull_result *result)
{
    free(result->branch);
    free(result->changes);
    free(result->summary);
}
