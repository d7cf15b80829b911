#include "cli/repo/repository.h"

#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

static int open_one(const char *directory, struct repository *repository, struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};

    TRY(git_run(&(struct git){directory},
                TEXTS("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-path",
                      "index", "--git-path", "objects", "--git-common-dir", "--show-object-format"),
                NULL, &output, err));
    repository->git.directory = repository->top = git_next_item(&output, '\n');
    repository->index = git_next_item(&output, '\n');
    repository->objects = git_next_item(&output, '\n');
    repository->common_directory = git_next_item(&output, '\n');

    AUTO_FREE char *format = git_next_item(&output, '\n');
    if (!format || output.length > 0)
        return fail(err, EINVAL, "its path has a line break, or git is older than 2.34");
    repository->uses_sha256 = text_equal(format, "sha256");

    AUTO_FREE char *shown =
        repository_setting(&repository->git, "--no-type", "status.showUntrackedFiles");
    repository->hides_untracked =
        (repository->parent && repository->parent->hides_untracked) ||
        (shown && text_is_one_of_ignoring_case(shown, TEXTS("no", "false", "off", "0")));
    return 0;
}

static void repository_done(struct repository *repository)
{
    struct error err;

    if (repository->scratch && tree_remove(repository->scratch, &err) < 0)
        fprintf(stderr, "berth: %s\n", err.message);
    free(repository->scratch);
    free(repository->top);
    free(repository->path);
    free(repository->index);
    free(repository->objects);
    free(repository->common_directory);
    list_done_owning(&repository->worktrees);
}

/* Returns the path in a line of git ls-files -t --stage --others, if it may be a repository. */
static const char *nested_path(char *line)
{
    char *last = line + strlen(line) - 1;

    if (*line != '?')
        return text_after(line + 2, SUBMODULE_MODE) ? strchr(line, '\t') + 1 : NULL;
    if (*last != '/')
        return NULL;
    *last = '\0';
    return line + 2;
}

static bool is_worktree_of_any(const struct repository *nested, const struct list *repositories)
{
    for (size_t i = 0; i < repositories->count; i++) {
        const struct repository *other = repositories->items[i];

        if (text_equal(other->common_directory, nested->common_directory))
            return true;
    }
    return false;
}

/* Adds what is at `path` to the list, if it counts as a submodule. */
static int add_nested(struct repository *parent, const char *path, bool is_tracked,
                      struct list *repositories, struct error *err)
{
    AUTO_FREE char *directory = xasprintf("%s/%s", parent->top, path);
    AUTO_FREE char *marker = xasprintf("%s/.git", directory);
    AUTO_FREE char *resolved = realpath(directory, NULL);
    AUTO(repository_done) struct repository nested = {.parent = parent};

    if (!text_equal(resolved, directory) || !file_exists(marker))
        return 0;
    if (open_one(directory, &nested, err) < 0)
        return fail_context(err, "%s", directory);
    if (!text_equal(nested.top, directory))
        return fail(err, EINVAL, "%s is not a valid repository", marker);

    if (is_worktree_of_any(&nested, repositories)) {
        list_add(&parent->worktrees, xstrdup(path));
    } else if (is_tracked || *git_resolve(&nested.git, "HEAD", "commit").text) {
        struct repository *submodule = NEW(struct repository);

        *submodule = nested;
        nested = (struct repository){0};
        submodule->path = xasprintf("%s%s/", parent->path, path);
        list_add(repositories, submodule);
    }
    return 0;
}

static int add_submodules(struct repository *parent, struct list *repositories, struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};
    const char *previous = NULL;

    TRY(git_run(&parent->git,
                TEXTS("ls-files", "-z", "-t", "--stage", "--exclude-standard",
                      parent->hides_untracked ? NULL : "--others"),
                NULL, &output, err));
    for (char *line = output.data, *next; line < output.data + output.length; line = next) {
        next = line + strlen(line) + 1;

        /* A submodule with a merge conflict is listed once for each side. */
        const char *path = nested_path(line);
        if (!path || text_equal(path, previous))
            continue;
        previous = path;
        TRY(add_nested(parent, path, *line != '?', repositories, err));
    }
    return 0;
}

static bool contains(const char *top, const char *directory)
{
    AUTO_FREE char *resolved = directory ? realpath(directory, NULL) : NULL;
    const char *rest = text_after(resolved, top);

    return rest && (*rest == '\0' || *rest == '/' || text_equal(top, "/"));
}

static bool contains_home(const char *top)
{
    struct passwd entry, *user = NULL;
    char strings[4096];

    getpwuid_r(getuid(), &entry, strings, sizeof(strings), &user);
    return contains(top, getenv("HOME")) || (user && contains(top, user->pw_dir));
}

int repositories_open(const char *directory, struct list *repositories, struct error *err)
{
    AUTO_FREE char *absolute = realpath(directory, NULL);

    if (!absolute)
        return fail_errno(err, "%s", directory);

    struct repository *outermost = NEW(struct repository);
    list_add(repositories, outermost);
    outermost->path = xstrdup("");
    if (open_one(absolute, outermost, err) < 0)
        return fail_context(err, "%s is not in the working tree of a git repository", absolute);
    if (contains_home(outermost->top))
        return fail(err, EINVAL,
                    "the repository at %s contains your home directory, and so your keys\n"
                    "Run git init in the project's own directory, or use a clone elsewhere.",
                    outermost->top);
    if (!text_equal(absolute, outermost->top)) {
        AUTO_FREE char *top = text_printable(outermost->top);

        fprintf(stderr, "Using the repository at %s.\n", top);
    }
    for (size_t i = 0; i < repositories->count; i++)
        TRY(add_submodules(repositories->items[i], repositories, err));
    return 0;
}

void repositories_done(struct list *repositories)
{
    for (size_t i = 0; i < repositories->count; i++)
        repository_done(repositories->items[i]);
    list_done_owning(repositories);
}

int repository_scratch(struct repository *repository, const char *name, char **path,
                       struct error *err)
{
    if (!repository->scratch) {
        /* If berth is killed, git gc removes a directory with this prefix. */
        AUTO_FREE char *scratch = xasprintf("%s/tmp_berth-XXXXXX", repository->objects);

        if (!mkdtemp(scratch))
            return fail_errno(err, "make a directory in %s", repository->objects);
        repository->scratch = TAKE(scratch);
    }
    *path = xasprintf("%s/%s", repository->scratch, name);
    return 0;
}

/* Keeps the modification time, by which git knows which files it must read again. */
static int copy_index(const char *index, const char *copy, struct error *err)
{
    AUTO_BUFFER struct buffer content = {0};
    struct stat status;

    if (stat(index, &status) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "%s", index);
    TRY(file_read(index, SIZE_MAX, &content, err));
    TRY(file_replace(copy, buffer_bytes(&content), 0600, err));
    if (utimensat(AT_FDCWD, copy, (struct timespec[]){status.st_atim, status.st_mtim}, 0) < 0)
        return fail_errno(err, "%s", copy);
    return 0;
}

static int add_files(const struct repository *repository, const char *index, struct notes *left_out,
                     struct error *err)
{
    AUTO_OWNING_LIST struct list arguments = {0};
    AUTO_BUFFER struct buffer messages = {0};
    const struct git git = {repository->top, index, .messages = &messages};

    list_add_copies(&arguments,
                    TEXTS("-c", "core.safecrlf=false", "add", "--sparse", "--ignore-errors",
                          repository->hides_untracked ? "--update" : "--all", "--"));
    if (repository->hides_untracked && !(repository->parent && repository->parent->hides_untracked))
        notes_add(left_out, "untracked files%s%s, because status.showUntrackedFiles is no",
                  *repository->path ? " in " : "", repository->path);
    for (size_t i = 0; i < repository->worktrees.count; i++) {
        const char *path = repository->worktrees.items[i];

        list_add_format(&arguments, ":(exclude,literal)%s", path);
        notes_add(left_out, "%s%s is a linked worktree", repository->path, path);
    }
    /* Git exits with 1 if it has skipped a path. That is a failure only if it could not write. */
    if (git_run(&git, list_array(&arguments), NULL, NULL, err) < 0 &&
        (err->code != ESRCH || strstr(messages.data ?: "", "failed to insert into database")))
        return failed(err);
    while (messages.length > 0) {
        AUTO_FREE char *line = git_next_item(&messages, '\n');

        notes_add_message(left_out, repository->path, line);
    }
    return 0;
}

int repository_read_state(struct repository *repository, struct work_state *state,
                          struct notes *left_out, struct error *err)
{
    AUTO_FREE char *index = NULL;

    TRY(repository_scratch(repository, "index", &index, err));
    TRY(copy_index(repository->index, index, err));

    const struct git git = {repository->top, index};
    state->head = git_resolve(&git, "HEAD", "commit");
    /* An index with merge conflicts has no tree. Their files then appear as not staged. */
    if (git_read_oid(&git, TEXTS("write-tree"), &state->index, err) < 0)
        state->index = git_resolve(&git, "HEAD", "tree");
    TRY(add_files(repository, index, left_out, err));
    TRY(git_read_oid(&git, TEXTS("write-tree"), &state->tree, err));
    if (!*state->index.text)
        state->index = state->tree;
    return 0;
}

char *repository_setting(const struct git *git, const char *type, const char *name)
{
    AUTO_BUFFER struct buffer output = {0};
    struct error ignored;

    if (git_run(git, TEXTS("config", "-z", type, "--get", name), NULL, &output, &ignored) < 0)
        return NULL;
    return git_next_item(&output, '\0');
}
