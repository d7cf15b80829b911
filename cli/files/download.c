#include "cli/files/download.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "cli/files/merge.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/enum.h"
#include "lib/os/file.h"

#define MAX_DEPTH 200

#define ENTRY_TYPES(X) \
    X(ENTRY_FILE, "file") X(ENTRY_SYMLINK, "symlink") X(ENTRY_DIRECTORY, "directory")

enum entry_type { ENTRY_OTHER, ENTRY_TYPES(ENUM_VALUE) };

static const struct enum_type entry_type_enum = ENUM_TYPE("file type", ENTRY_TYPES);

/* The copy is made in `root`, whose directories stay writable until it is moved into place. */
struct copy {
    const struct remote *remote;
    const char *root;
    struct list directories; /* owns a `struct directory` for each, after those inside it */
    bool skipped_unreadable;
};

struct attributes {
    mode_t mode;
    struct timespec times[2];
};

struct directory {
    struct attributes attributes;
    char path[]; /* what follows the root: empty, or starting with a slash */
};

/* A copy's place in the last page of files:list, which has each tree in depth-first order. */
struct download {
    struct copy *copy;
    json_t *page;
    size_t next;
};

/* A guest's set-id bits are never kept. */
static struct attributes attributes_of(const json_t *entry)
{
    struct attributes attributes = {json_get_integer(entry, "mode") & (ACCESSPERMS | S_ISVTX),
                                    {{.tv_nsec = UTIME_OMIT}, {.tv_nsec = UTIME_OMIT}}};
    struct tm time = {0};
    const char *fraction = strptime(json_get_text(entry, "modified_at") ?: "", "%FT%T", &time);

    if (fraction)
        attributes.times[1] =
            (struct timespec){timegm(&time), (long)(strtod(fraction, NULL) * 1000 + 0.5) * 1000000};
    return attributes;
}

static int set_attributes(const char *path, const struct attributes *attributes, struct error *err)
{
    if (utimensat(AT_FDCWD, path, attributes->times, 0) < 0 || chmod(path, attributes->mode) < 0)
        return fail_errno(err, "%s", path);
    return 0;
}

/* Nothing in the copy exists before it is made, so no name can lead through a guest's link. */
static int fail_to_create(const json_t *entry, struct error *err)
{
    int cause = errno;
    AUTO_FREE char *from = client_get_path(entry);

    return cause == EEXIST ? fail(err, EBADMSG, "the sandbox lists a file twice: %s", from)
                           : fail(err, EIO, "cannot copy %s: %s", from, strerror(cause));
}

static int write_content(const struct remote *remote, const json_t *entry, FILE *file,
                         struct error *err)
{
    const char *encoded = json_get_text(entry, "data_base64");
    AUTO_FREE char *from = client_get_path(entry);
    AUTO_BUFFER struct buffer data = {0};

    if (!encoded) {
        AUTO_FREE char *path = remote_content_url(remote, from);
        int result = client_call(
            (struct api_request){"GET", path, .download = file, .interruptible = true}, err);

        TRY(copy_check_interrupted(err));
        if (result < 0)
            return ferror(file) ? fail_context(err, "cannot copy %s", from) : result;
    } else if (!base64_decode(&data, encoded, strlen(encoded))) {
        return fail(err, EBADMSG, "the content of %s is not base64", from);
    }
    if (fwrite(data.data ?: "", 1, data.length, file) != data.length || fflush(file) != 0)
        return fail_to_create(entry, err);
    return 0;
}

static int download_file(const struct remote *remote, const json_t *entry, const char *to,
                         struct error *err)
{
    AUTO_FCLOSE FILE *file = fopen(to, "wxe");

    if (!file)
        return fail_to_create(entry, err);

    int result = write_content(remote, entry, file, err);
    if (result < 0)
        unlink(to);
    return result;
}

static int fetch_page(struct download *download, const char *directory, const char *after,
                      struct error *err)
{
    const struct remote *remote = download->copy->remote;
    json_t *body = json_pack("{s:o,s:b}", "user", json_text(remote->user), "contents", true);

    client_set_bytes(body, "path", directory);
    client_set_bytes(body, "after", after);
    TRY(client_call((struct api_request){"POST",
                                         API_PATH("/sandboxes/%s/files:list", remote->id.text),
                                         body, .reply = &download->page},
                    err));
    download->next = 0;
    return 0;
}

/* Returns NULL at the end of the page. */
static json_t *peek_entry(const struct download *download)
{
    return json_array_get(json_object_get(download->page, "entries"), download->next);
}

static bool next_is_in(const struct download *download, const char *directory)
{
    AUTO_FREE char *path = client_get_path(peek_entry(download));
    const char *rest = text_after(path, text_equal(directory, "/") ? "" : directory);

    return rest && *rest == '/' && !strchr(rest + 1, '/');
}

static int download_entry(struct download *download, const json_t *entry, const char *to, int depth,
                          struct error *err);

/*
 * Takes the directory's entries from the page. If the page ends first, more may exist, so this
 * fetches pages of its own until one is empty.
 */
static int download_children(struct download *download, const char *from, const char *to, int depth,
                             struct error *err)
{
    AUTO_FREE char *last = xstrdup("");

    for (bool fetched = false;;) {
        if (!peek_entry(download)) {
            TRY(fetch_page(download, from, basename(last), err));
            fetched = true;
        }
        if (!next_is_in(download, from))
            return fetched && peek_entry(download)
                       ? fail(err, EBADMSG, "the sandbox lists a file that is not in %s", from)
                       : 0;

        json_auto_t *child = json_incref(peek_entry(download));
        download->next++;
        free(last);
        last = client_get_path(child);

        const char *name = basename(last);
        AUTO_FREE char *child_to = xasprintf("%s/%s", to, name);
        if (!*name || text_equal(name, ".") || text_equal(name, ".."))
            return fail(err, EBADMSG, "the sandbox lists a file named '%s' in %s", name, from);
        TRY(copy_check_interrupted(err));
        if (download_entry(download, child, child_to, depth + 1, err) < 0 &&
            !copy_skip_unreadable(err, &download->copy->skipped_unreadable))
            return failed(err);
    }
}

static void remember_directory(struct copy *copy, const char *path, struct attributes attributes)
{
    size_t size = strlen(path) + 1;
    struct directory *directory = xmalloc(sizeof(*directory) + size);

    directory->attributes = attributes;
    memcpy(directory->path, path, size);
    list_add(&copy->directories, directory);
}

static int download_directory(struct download *download, const json_t *entry, const char *to,
                              int depth, struct error *err)
{
    AUTO_FREE char *from = client_get_path(entry);
    struct download own = {download->copy};

    if (depth > MAX_DEPTH)
        return fail(err, ENOTDIR, "%s is more than %d directories deep", from, MAX_DEPTH);
    if (mkdir(to, 0777) < 0)
        return fail_to_create(entry, err);
    /* The path may end in "/.", which would clutter every message. */
    while (strlen(from) > strlen("/.") && text_equal(strrchr(from, '/'), "/."))
        *strrchr(from, '/') = '\0';

    /* Without an entry in it, the page does not tell an empty directory from an unreadable one. */
    int result =
        download_children(next_is_in(download, from) ? download : &own, from, to, depth, err);
    json_decref(own.page);
    remember_directory(download->copy, text_after(to, download->copy->root), attributes_of(entry));
    return result;
}

/* `depth` is 0 for the path that the user named. */
static int download_entry(struct download *download, const json_t *entry, const char *to, int depth,
                          struct error *err)
{
    AUTO_FREE char *from = client_get_path(entry);
    AUTO_FREE char *target = client_get_bytes(entry, "symlink_target");
    struct attributes attributes = attributes_of(entry);

    switch (enum_parse(&entry_type_enum, json_get_text(entry, "file_type"))) {
    case ENTRY_FILE:
        TRY(download_file(download->copy->remote, entry, to, err));
        return set_attributes(to, &attributes, err);
    case ENTRY_SYMLINK:
        if (depth == 0)
            return fail(err, EBADMSG, "%s has become a link", from);
        if (symlink(target, to) < 0 ||
            utimensat(AT_FDCWD, to, attributes.times, AT_SYMLINK_NOFOLLOW) < 0)
            return fail_to_create(entry, err);
        return 0;
    case ENTRY_DIRECTORY:
        return download_directory(download, entry, to, depth, err);
    default:
        if (depth == 0)
            return fail(err, EINVAL, "%s is not a file or a directory", from);
        copy_warn("skipping the special file %s", from);
        return 0;
    }
}

/* Returns a new path on the file system of `to`, from which files can be renamed to there. */
static char *stage_path_for(const char *to, bool is_tree)
{
    struct id name = id_new(STAGE_PREFIX);
    struct stat status;

    if (is_tree && stat(to, &status) == 0 && S_ISDIR(status.st_mode) && access(to, W_OK) == 0)
        return xasprintf("%s/%s", to, name.text);
    return xasprintf("%.*s%s", (int)(basename(to) - to), to, name.text);
}

static int make_stage(const char *stage, bool is_tree, struct error *err)
{
    AUTO_FREE char *parent =
        basename(stage) == stage ? xstrdup(".") : xstrndup(stage, basename(stage) - stage);

    if (is_tree)
        TRY(directory_make(parent, 0777, err));
    return mkdir(stage, 0700) < 0 ? fail_errno(err, "cannot write in %s", parent) : 0;
}

static int set_directory_attributes(const struct copy *copy, const char *to, bool contents_only,
                                    struct error *err)
{
    for (size_t i = 0; i < copy->directories.count; i++) {
        const struct directory *directory = copy->directories.items[i];
        AUTO_FREE char *path = xasprintf("%s%s", to, directory->path);

        if (*directory->path || !contents_only)
            TRY(set_attributes(path, &directory->attributes, err));
    }
    return 0;
}

static void copy_done(struct copy *copy)
{
    list_done_owning(&copy->directories);
}

int download_path(const struct remote *remote, const json_t *entry, const char *to,
                  bool contents_only, struct error *err)
{
    bool is_tree = text_equal(json_get_text(entry, "file_type"), "directory");
    AUTO_FREE char *real = (is_tree ? realpath(to, NULL) : NULL) ?: xstrdup(to);
    AUTO_FREE char *stage = stage_path_for(real, is_tree);
    AUTO_FREE char *root = xasprintf("%s/new", stage);
    AUTO(copy_done) struct copy copy = {remote, root};
    struct error cleanup_error;

    client_catch_signals();
    TRY(make_stage(stage, is_tree, err));

    int result = download_entry(&(struct download){&copy}, entry, root, 0, err);
    if (result == 0)
        result = tree_merge(root, real, err);
    if (tree_remove(stage, &cleanup_error) < 0)
        copy_warn("%s", cleanup_error.message);
    TRY(result);
    TRY(set_directory_attributes(&copy, real, contents_only, err));
    return copy.skipped_unreadable ? fail(err, EACCES, NOT_ALL_COPIED) : 0;
}
