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

struct packing {
    const struct context *context;
    struct archive *archive;
    size_t entries;
};

/* In place: without empty and "." components, and so with no slash at either end. */
static char *clean_path(char *path)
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

int context_open(struct context *context, const char *directory, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/.dockerignore", directory);
    AUTO_OWNING_LIST struct list lines = {0};

    context->directory = realpath(directory, NULL);
    if (!context->directory)
        return fail_errno(err, "%s", directory);
    if (file_exists(path))
        TRY(lines_read(path, &lines, err));
    for (size_t i = 0; i < lines.count; i++) {
        char *pattern = lines_skip_blanks(lines.items[i]);

        if (*pattern && *pattern != '#') {
            clean_path(pattern + (*pattern == '!'));
            list_add(&context->ignored, xstrdup(pattern));
        }
    }
    return 0;
}

void context_done(struct context *context)
{
    free(context->directory);
    list_done_owning(&context->ignored);
}

/* Whether the pattern matches the path or a directory above it. ** is any number of names. */
static bool matches(const char *pattern, const char *path)
{
    AUTO_FREE char *first = xstrndup(pattern, strcspn(pattern, "/"));
    AUTO_FREE char *name = xstrndup(path, strcspn(path, "/"));
    const char *more_pattern = text_after(pattern + strlen(first), "/");
    const char *more_path = text_after(path + strlen(name), "/");

    if (text_equal(first, "**"))
        return !more_pattern || matches(more_pattern, path) ||
               (more_path && matches(pattern, more_path));
    return fnmatch(first, name, 0) == 0 &&
           (!more_pattern || (more_path && matches(more_pattern, more_path)));
}

/* The last pattern that matches decides. `may_hold_more` is set if an exception could lie below. */
static bool is_ignored(const struct context *context, const char *path, bool *may_hold_more)
{
    bool ignored = false;

    for (size_t i = 0; *path && i < context->ignored.count; i++) {
        const char *pattern = context->ignored.items[i], *exception = text_after(pattern, "!");

        if (matches(exception ?: pattern, path))
            ignored = !exception;
        *may_hold_more |= exception && strchr(exception, '/');
    }
    return ignored;
}

static int pack_content(struct packing *packing, const char *path, struct error *err)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    char part[KIB(64)];
    ssize_t length = -1;

    while (file >= 0 && (length = read(file, part, sizeof(part))) > 0)
        if (archive_write_data(packing->archive, part, length) != length)
            return fail(err, EIO, "%s: %s", path,
                        archive_error_string(packing->archive) ?: "it grew while it was read");
    return length < 0 ? fail_errno(err, "%s", path) : 0;
}

/* With no time or owner, so that the hash changes only with what a build would see. */
static int pack_entry(struct packing *packing, const char *path, const struct stat *status,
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

    int result = archive_write_header(packing->archive, entry);
    archive_entry_free(entry);
    if (result < ARCHIVE_WARN)
        return fail(err, EIO, "%s: %s", path, archive_error_string(packing->archive));
    packing->entries++;
    return S_ISREG(status->st_mode) ? pack_content(packing, path, err) : 0;
}

/* `name` is what it is called in the archive: "" for a directory whose content is at the top. */
static int pack(struct packing *packing, const char *path, const char *name, struct error *err)
{
    const char *inner = path + strlen(packing->context->directory);
    AUTO_OWNING_LIST struct list children = {0};
    bool may_hold_more = false;
    bool ignored = is_ignored(packing->context, inner + (*inner == '/'), &may_hold_more);
    struct stat status;

    if (lstat(path, &status) < 0)
        return fail_errno(err, "%s", path);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return 0;
    if (!ignored)
        TRY(pack_entry(packing, path, &status, *name ? name : ".", err));
    if (S_ISDIR(status.st_mode) && (!ignored || may_hold_more))
        TRY(directory_list(path, &children, err));
    for (size_t i = 0; i < children.count; i++) {
        const char *child = children.items[i];
        AUTO_FREE char *child_path = xasprintf("%s/%s", path, child);
        AUTO_FREE char *child_name = xasprintf("%s%s%s", name, *name ? "/" : "", child);

        TRY(pack(packing, child_path, child_name, err));
    }
    return 0;
}

/* A link that is named is followed, but only within the context. Adds to the top-level `names`. */
static int pack_match(struct packing *packing, const char *match, struct list *names,
                      struct error *err)
{
    const char *directory = packing->context->directory;
    AUTO_FREE char *path = realpath(match, NULL);
    const char *inner = text_after(path, directory);
    size_t before = packing->entries;
    struct stat status;

    if (!path || stat(path, &status) < 0)
        return fail_errno(err, "%s", match);
    if (!inner || (*inner && *inner != '/' && directory[1]))
        return fail(err, EINVAL, "%s is outside the build's directory", path);

    const char *name = S_ISDIR(status.st_mode) ? "" : basename(match);
    TRY(pack(packing, path, name, err));
    if (packing->entries > before)
        list_add(names, xstrdup(name));
    return 0;
}

static int pack_pattern(struct packing *packing, const char *pattern, struct list *names,
                        struct error *err)
{
    AUTO_FREE char *clean = clean_path(xstrdup(pattern));
    AUTO_BUFFER struct buffer whole = {0};
    AUTO(globfree) glob_t found = {0};
    size_t before = names->count;

    for (const char *letter = packing->context->directory; *letter; letter++)
        buffer_printf(&whole, strchr("*?[\\", *letter) ? "\\%c" : "%c", *letter);
    buffer_printf(&whole, "/%s", clean);
    glob(whole.data, GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = basename(found.gl_pathv[i]);
        bool is_dots = text_equal(name, ".") || text_equal(name, "..");

        if (!is_dots || !strpbrk(clean, "*?["))
            TRY(pack_match(packing, found.gl_pathv[i], names, err));
    }
    if (names->count > before || strpbrk(clean, "*?["))
        return 0;
    return fail(err, ENOENT, found.gl_pathc ? ".dockerignore leaves out %s" : "there is no %s",
                pattern);
}

static int upload(FILE *file, struct digest *hash, struct error *err)
{
    struct stat status;

    if (fstat(fileno(file), &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return fail(err, EINVAL, "it is empty, or not a file");

    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    if (bytes == MAP_FAILED)
        return fail_errno(err, "read");
    *hash = digest_of(bytes, status.st_size);
    munmap(bytes, status.st_size);
    if (fseek(file, 0, SEEK_SET) < 0)
        return fail_errno(err, "read");

    const char *path = API_PATH("/build-contexts/%s", hash->text);
    int result = client_call((struct api_request){"GET", path}, err);
    return result == -ENOENT
               ? client_call((struct api_request){"PUT", path, .upload_file = file}, err)
               : result;
}

static void packing_done(struct packing *packing)
{
    archive_write_free(packing->archive);
}

int context_upload(const struct context *context, const struct list *patterns, struct digest *hash,
                   char **name, struct error *err)
{
    AUTO_FCLOSE FILE *file = tmpfile();
    AUTO(packing_done) struct packing packing = {context, check_allocation(archive_write_new())};
    AUTO_OWNING_LIST struct list names = {0};

    if (!file)
        return fail_errno(err, "make a temporary file");
    archive_write_set_format_gnutar(packing.archive);
    archive_write_open_fd(packing.archive, fileno(file));
    for (size_t i = 0; i < patterns->count; i++)
        TRY(pack_pattern(&packing, patterns->items[i], &names, err));
    if (names.count == 0)
        return fail(err, ENOENT, "nothing matches %s", (char *)patterns->items[0]);
    if (archive_write_close(packing.archive) != ARCHIVE_OK)
        return fail(err, EIO, "pack the files: %s", archive_error_string(packing.archive));
    if (names.count == 1 && *(char *)names.items[0])
        *name = xstrdup(names.items[0]);
    return upload(file, hash, err);
}

int context_upload_file(const char *path, struct digest *hash, struct error *err)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");

    if (!file)
        return fail_errno(err, "%s", path);
    return upload(file, hash, err) < 0 ? fail_context(err, "%s", path) : 0;
}
