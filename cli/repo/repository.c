#include "cli/repo/repository.h"

#include <fcntl.h>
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
    return 0;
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

static int add_submodules(struct repository *parent, struct list *repositories, struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};
    const char *previous = NULL;

    TRY(git_run(&parent->git,
                TEXTS("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard"), NULL,
                &output, err));
    for (char *line = output.data, *next; line < output.data + output.length; line = next) {
        next = line + strlen(line) + 1;

        /* A submodule with a merge conflict is listed once for each side. */
        const char *path = nested_path(line);
        if (!path || text_equal(path, previous))
            continue;
        previous = path;

        AUTO_FREE char *directory = xasprintf("%s/%s", parent->top, path);
        AUTO_FREE char *marker = xasprintf("%s/.git", directory);
        AUTO_FREE char *resolved = realpath(directory, NULL);
        if (!text_equal(resolved, directory) || !file_exists(marker))
            continue;

        struct repository *submodule = NEW(struct repository);
        list_add(repositories, submodule);
        submodule->parent = parent;
        submodule->path = xasprintf("%s%s/", parent->path, path);
        if (open_one(directory, submodule, err) < 0)
            return fail_context(err, "%s", directory);
        if (!text_equal(submodule->top, directory))
            return fail(err, EINVAL, "%s is not a valid repository", marker);
    }
    return 0;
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
    for (size_t i = 0; i < repositories->count; i++)
        TRY(add_submodules(repositories->items[i], repositories, err));
    return 0;
}

void repositories_done(struct list *repositories)
{
    for (size_t i = 0; i < repositories->count; i++) {
        struct repository *repository = repositories->items[i];
        struct error err;

        if (repository->scratch && tree_remove(repository->scratch, &err) < 0)
            fprintf(stderr, "berth: %s\n", err.message);
        free(repository->scratch);
        free(repository->top);
        free(repository->path);
        free(repository->index);
        free(repository->objects);
        free(repository->common_directory);
    }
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

int repository_read_state(struct repository *repository, struct work_state *state,
                          struct error *err)
{
    AUTO_FREE char *index = NULL;

    TRY(repository_scratch(repository, "index", &index, err));
    TRY(copy_index(repository->index, index, err));

    const struct git git = {repository->top, index};
    state->head = git_resolve(&git, "HEAD", "commit");
    /* An index with merge conflicts has no tree. Their files then appear as not staged. */
    if (git_read_oid(&git, TEXTS("write-tree"), &state->index, err) < 0)
        state->index = git_resolve(&git, "HEAD", "tree");
    TRY(git_run(&git, TEXTS("-c", "core.safecrlf=false", "add", "--all", "--sparse"), NULL, NULL,
                err));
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
