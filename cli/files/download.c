#include "cli/files/download.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/enum.h"
#include "lib/os/file.h"

#define MAX_DEPTH 200

#define ENTRY_TYPES(X) \
    X(ENTRY_FILE, "file") X(ENTRY_SYMLINK, "symlink") X(ENTRY_DIRECTORY, "directory")

enum entry_type { ENTRY_OTHER, ENTRY_TYPES(ENUM_VALUE) };

static const struct enum_type entry_type_enum = ENUM_TYPE("file type", ENTRY_TYPES);

/* A copy's place in the last page of files:list, which has each tree in depth-first order. */
struct download {
    const struct remote *remote;
    json_t *page;
    size_t next;
};

static int write_content(const struct remote *remote, const json_t *entry, FILE *file,
                         const char *to, struct error *err)
{
    const char *encoded = json_get_text(entry, "data_base64");
    AUTO_FREE char *from = client_get_path(entry);
    AUTO_BUFFER struct buffer data = {0};

    if (!encoded) {
        AUTO_FREE char *path = remote_content_url(remote, from);

        return client_call((struct api_request){"GET", path, .download = file}, err);
    }
    if (!base64_decode(&data, encoded, strlen(encoded)))
        return fail(err, EBADMSG, "the content of %s is not base64", from);

    int result = file_write_all(fileno(file), data.data, data.length, err);
    return result < 0 ? fail_result(err, result, "%s", to) : 0;
}

/*
 * Writes a temporary file and renames it, so that an existing file is replaced only by a complete
 * one, and an existing link is not followed.
 */
static int download_file(const struct remote *remote, const json_t *entry, mode_t mode,
                         const char *to, struct error *err)
{
    AUTO_FREE char *directory = xstrndup(to, basename(to) - to);
    AUTO_FREE char *temporary = xasprintf("%s.%s", directory, id_new("berth-").text);
    AUTO_FCLOSE FILE *file =
        fdopen(open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & ACCESSPERMS), "w");

    if (!file)
        return fail(err, EIO, "cannot write in %s",
                    *directory ? directory : "the current directory");

    int result = write_content(remote, entry, file, to, err);
    if (result == 0 && (fflush(file) != 0 || rename(temporary, to) < 0))
        result = fail_errno(err, "%s", to);
    if (result < 0)
        unlink(temporary);
    return result;
}

static int fetch_page(struct download *download, const char *directory, const char *after,
                      struct error *err)
{
    const struct remote *remote = download->remote;
    json_t *body = json_pack("{s:o,s:b}", "user", json_text(remote->user), "contents", true);

    client_set_bytes(body, "path", directory);
    client_set_bytes(body, "after", after);
    download->next = 0;
    return client_call((struct api_request){"POST",
                                            API_PATH("/sandboxes/%s/files:list", remote->id.text),
                                            body, .reply = &download->page},
                       err);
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
        TRY(download_entry(download, child, child_to, depth + 1, err));
    }
}

static int download_directory(struct download *download, const char *from, const char *to,
                              int depth, struct error *err)
{
    TRY(directory_make(to, 0777, err));
    if (next_is_in(download, from))
        return download_children(download, from, to, depth, err);

    /* The page does not tell whether the directory is empty, unreadable or was left out. */
    struct download own = {download->remote};
    int result = download_children(&own, from, to, depth, err);
    json_decref(own.page);
    return result;
}

/* `depth` is 0 for the path that the user named. */
static int download_entry(struct download *download, const json_t *entry, const char *to, int depth,
                          struct error *err)
{
    AUTO_FREE char *from = client_get_path(entry);
    AUTO_FREE char *target = client_get_bytes(entry, "symlink_target");
    struct stat status;

    switch (enum_parse(&entry_type_enum, json_get_text(entry, "file_type"))) {
    case ENTRY_FILE:
        return download_file(download->remote, entry, json_get_integer(entry, "mode"), to, err);
    case ENTRY_SYMLINK:
        if (depth == 0)
            return download_file(download->remote, entry, DEFFILEMODE, to, err);
        unlink(to);
        if (symlink(target, to) < 0)
            return fail_errno(err, "%s", to);
        return 0;
    case ENTRY_DIRECTORY:
        if (depth > MAX_DEPTH)
            return fail(err, ENOTDIR, "%s is more than %d directories deep", to, MAX_DEPTH);
        if (depth > 0 && lstat(to, &status) == 0 && !S_ISDIR(status.st_mode))
            return fail(err, ENOTDIR, "%s already exists and is not a directory", to);
        return download_directory(download, from, to, depth, err);
    default:
        return depth > 0 ? 0 : fail(err, EINVAL, "%s is not a file or a directory", from);
    }
}

int download_path(const struct remote *remote, const json_t *entry, const char *to,
                  struct error *err)
{
    return download_entry(&(struct download){remote}, entry, to, 0, err);
}
