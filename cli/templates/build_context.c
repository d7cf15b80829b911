#include "cli/templates/build_context.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "cli/client/client.h"
#include "cli/client/text_file.h"
#include "lib/alloc.h"
#include "lib/os/file.h"

struct packer {
    const struct build_context *context;
    const struct file_selection *selection;
    struct archive *archive;
    size_t entries, items;
    size_t match_length; /* of the part of a path that `excluded` patterns do not see */
};

/* Removes empty and "." components in place, and with them any slash at either end. */
static char *normalize_path(char *path)
{
    char *end = path;

    for (const char *name = path; *(name += strspn(name, "/"));) {
        size_t length = strcspn(name, "/");

        if (length > 1 || *name != '.') {
            if (end > path)
                *end++ = '/';
            end = (char *)memmove(end, name, length) + length;
        }
        name += length;
    }
    *end = '\0';
    return path;
}

int build_context_open(struct build_context *context, const char *directory, const char *dockerfile,
                       struct error *err)
{
    AUTO_FREE char *own = xasprintf("%s.dockerignore", dockerfile);
    AUTO_FREE char *path = file_exists(own) ? TAKE(own) : xasprintf("%s/.dockerignore", directory);
    AUTO_OWNING_LIST struct list lines = {0};

    context->directory = realpath(directory, NULL);
    if (!context->directory)
        return fail_errno(err, "%s", directory);
    if (file_exists(path))
        TRY(text_file_read_lines(path, &lines, err));
    for (size_t i = 0; i < lines.count; i++) {
        char *pattern = skip_blanks(lines.items[i]);

        if (*pattern && *pattern != '#') {
            normalize_path(pattern + (*pattern == '!'));
            list_add(&context->ignored, xstrdup(pattern));
        }
    }
    return 0;
}

void build_context_done(struct build_context *context)
{
    free(context->directory);
    list_done_owning(&context->ignored);
}

/*
 * Returns whether the pattern matches the path or one of its parents. ** matches any number of
 * components.
 */
static bool pattern_matches(const char *pattern, const char *path)
{
    AUTO_FREE char *first = xstrndup(pattern, strcspn(pattern, "/"));
    AUTO_FREE char *name = xstrndup(path, strcspn(path, "/"));
    const char *more_pattern = text_after(pattern + strlen(first), "/");
    const char *more_path = text_after(path + strlen(name), "/");

    if (text_equal(first, "**"))
        return !more_pattern || pattern_matches(more_pattern, path) ||
               (more_path && pattern_matches(pattern, more_path));
    return fnmatch(first, name, 0) == 0 &&
           (!more_pattern || (more_path && pattern_matches(more_pattern, more_path)));
}

/*
 * The last matching pattern decides. Sets `may_have_exceptions` if a "!" pattern could match
 * something below the path.
 */
static bool is_ignored(const struct list *patterns, const char *path, bool *may_have_exceptions)
{
    bool ignored = false;

    path += *path == '/';
    for (size_t i = 0; *path && patterns && i < patterns->count; i++) {
        const char *pattern = patterns->items[i], *exception = text_after(pattern, "!");

        if (pattern_matches(exception ?: pattern, path))
            ignored = !exception;
        *may_have_exceptions |= exception && strchr(exception, '/');
    }
    return ignored;
}

static int pack_content(struct packer *packer, const char *path, struct error *err)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    char block[KIB(64)];
    ssize_t length = -1;

    while (file >= 0 && (length = read(file, block, sizeof(block))) > 0)
        if (archive_write_data(packer->archive, block, length) != length)
            return fail(err, EIO, "%s: %s", path,
                        archive_error_string(packer->archive) ?: "it grew while it was read");
    return length < 0 ? fail_errno(err, "%s", path) : 0;
}

/* Times and owners are left out, so that the hash changes only if the build would see a change. */
static int pack_entry(struct packer *packer, const char *path, const struct stat *status,
                      const char *name, struct error *err)
{
    char target[PATH_MAX] = "";

    if (S_ISLNK(status->st_mode) && readlink(path, target, sizeof(target) - 1) < 0)
        return fail_errno(err, "%s", path);

    struct archive_entry *entry = check_allocation(archive_entry_new());
    archive_entry_copy_pathname(entry, name);
    archive_entry_set_mode(entry, status->st_mode);
    archive_entry_set_size(entry, S_ISREG(status->st_mode) ? status->st_size : 0);
    archive_entry_copy_symlink(entry, *target ? target : NULL);

    int result = archive_write_header(packer->archive, entry);
    archive_entry_free(entry);
    if (result < ARCHIVE_WARN)
        return fail(err, EIO, "%s: %s", path, archive_error_string(packer->archive));
    packer->entries++;
    return S_ISREG(status->st_mode) ? pack_content(packer, path, err) : 0;
}

/* Packs a file or a tree as `name`. */
static int pack(struct packer *packer, const char *path, const char *name, struct error *err)
{
    const char *relative = path + strlen(packer->context->directory);
    AUTO_OWNING_LIST struct list children = {0};
    bool may_have_exceptions = false;
    bool ignored =
        is_ignored(&packer->context->ignored, relative, &may_have_exceptions) ||
        is_ignored(packer->selection->excluded, path + packer->match_length, &may_have_exceptions);
    struct stat status;

    if (lstat(path, &status) < 0)
        return fail_errno(err, "%s", path);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return 0;
    if (!ignored)
        TRY(pack_entry(packer, path, &status, name, err));
    if (S_ISDIR(status.st_mode) && (!ignored || may_have_exceptions))
        TRY(directory_list(path, &children, err));
    for (size_t i = 0; i < children.count; i++) {
        const char *child = children.items[i];
        AUTO_FREE char *child_path = xasprintf("%s/%s", path, child);
        AUTO_FREE char *child_name = xasprintf("%s/%s", name, child);

        TRY(pack(packer, child_path, child_name, err));
    }
    return 0;
}

/* Packs the directories that lead to a match from the first `root_length` bytes of its path. */
static int pack_parents(struct packer *packer, const char *match, size_t root_length,
                        struct error *err)
{
    for (const char *end = match + root_length; *end && (end = strchr(end + 1, '/'));) {
        AUTO_FREE char *path = xstrndup(match, end - match);
        AUTO_FREE char *name = xasprintf("%zu.d%s", packer->items, path + root_length);
        struct stat status;

        if (stat(path, &status) < 0)
            return fail_errno(err, "%s", path);
        TRY(pack_entry(packer, path, &status, name, err));
    }
    return 0;
}

/* Packs one result of a glob. A link is followed, but may not lead out of the context. */
static int pack_match(struct packer *packer, const char *match, size_t root_length,
                      struct error *err)
{
    const char *directory = packer->context->directory;
    AUTO_FREE char *path = realpath(match, NULL);
    const char *relative = text_after(path, directory);
    size_t before = packer->entries;
    AUTO_FREE char *name = NULL;
    struct stat status;

    if (!path || stat(path, &status) < 0)
        return fail_errno(err, "%s", match);
    if (!relative || (*relative && *relative != '/' && directory[1]))
        return fail(err, EINVAL, "%s is outside the build's directory", path);
    if (packer->selection->keeps_parents)
        name = xasprintf("%zu.d%s", packer->items, match + root_length);
    else if (S_ISDIR(status.st_mode))
        name = xasprintf("%zu.d", packer->items);
    else
        name = xasprintf("%zu/%s", packer->items, basename(match));
    packer->match_length = strlen(path) - (S_ISDIR(status.st_mode) ? 0 : strlen(basename(path)));
    if (packer->selection->keeps_parents)
        packer->match_length = strlen(directory);
    TRY(pack(packer, path, name, err));
    if (packer->entries == before)
        return 0;
    if (packer->selection->keeps_parents)
        TRY(pack_parents(packer, match, root_length, err));
    packer->items++;
    return 0;
}

/* Returns the length of the part of a match's path that is left out when its parents are kept. */
static size_t root_length_of(const struct packer *packer, const char *pattern, const char *match)
{
    const char *pivot = strstr(pattern, "/./");
    AUTO_FREE char *root = normalize_path(xstrndup(pattern, pivot ? pivot - pattern : 0));
    const char *end = match + strlen(packer->context->directory);

    for (char *rest = *root ? root : NULL; *end && strsep(&rest, "/");)
        end = strchrnul(end + 1, '/');
    return end - match;
}

static int pack_pattern(struct packer *packer, const char *pattern, struct error *err)
{
    AUTO_FREE char *normalized = normalize_path(xstrdup(pattern));
    AUTO_BUFFER struct buffer glob_pattern = {0};
    AUTO(globfree) glob_t found = {0};
    const struct list *excluded = packer->selection->excluded;
    size_t before = packer->items;

    for (const char *at = packer->context->directory; *at; at++)
        buffer_printf(&glob_pattern, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
    buffer_printf(&glob_pattern, "/%s", normalized);
    glob(glob_pattern.data, GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *match = found.gl_pathv[i];
        const char *relative = match + strlen(packer->context->directory);
        AUTO_FREE char *components = xasprintf("%s/", relative);
        bool has_dots = strstr(components, "/./") || strstr(components, "/../");

        if (!has_dots || !strpbrk(normalized, "*?["))
            TRY(pack_match(packer, match, root_length_of(packer, pattern, match), err));
    }
    if (packer->items > before || strpbrk(normalized, "*?[") ||
        (found.gl_pathc && excluded && excluded->count))
        return 0;
    return fail(err, ENOENT, found.gl_pathc ? ".dockerignore leaves out %s" : "there is no %s",
                pattern);
}

/* Hashes the file, and uploads it unless the API has it already. */
static int upload(FILE *file, struct digest *hash, struct error *err)
{
    struct stat status;

    if (fstat(fileno(file), &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return fail(err, EINVAL, "the file is empty, or is not a regular file");

    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    if (bytes == MAP_FAILED)
        return fail_errno(err, "read");
    *hash = digest_of(bytes, status.st_size);
    munmap(bytes, status.st_size);
    if (fseek(file, 0, SEEK_SET) < 0)
        return fail_errno(err, "read");

    const char *path = API_PATH("/build-contexts/%s", hash->text);
    int result = client_call((struct api_request){"GET", path}, err);
    if (result != -ENOENT)
        return result;
    return client_call((struct api_request){"PUT", path, .upload_file = file}, err);
}

static void packer_done(struct packer *packer)
{
    archive_write_free(packer->archive);
}

int build_context_upload(const struct build_context *context,
                         const struct file_selection *selection, struct digest *hash,
                         struct error *err)
{
    AUTO_FCLOSE FILE *file = tmpfile();
    AUTO(packer_done) struct packer packer = {context, selection,
                                              check_allocation(archive_write_new())};

    *hash = (struct digest){0};
    if (!file)
        return fail_errno(err, "make a temporary file");
    archive_write_set_format_gnutar(packer.archive);
    archive_write_open_fd(packer.archive, fileno(file));
    for (size_t i = 0; i < selection->patterns->count; i++)
        TRY(pack_pattern(&packer, selection->patterns->items[i], err));
    if (packer.items == 0)
        return 0;
    if (archive_write_close(packer.archive) != ARCHIVE_OK)
        return fail(err, EIO, "pack the files: %s", archive_error_string(packer.archive));
    return upload(file, hash, err);
}

int build_context_upload_file(const char *path, struct digest *hash, struct error *err)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");

    if (!file)
        return fail_errno(err, "%s", path);
    return upload(file, hash, err) < 0 ? fail_context(err, "%s", path) : 0;
}
