/* `berth cp`: copies files, symbolic links and directory trees into or out of a sandbox. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/commands.h"
#include "lib/alloc.h"
#include "lib/enum.h"
#include "lib/os/file.h"

#define MAX_DEPTH 200

#define ENTRY_TYPES(X) \
    X(ENTRY_FILE, "file") X(ENTRY_SYMLINK, "symlink") X(ENTRY_DIRECTORY, "directory")

enum entry_type { ENTRY_OTHER, ENTRY_TYPES(ENUM_VALUE) };

static const struct enum_type entry_type_enum = ENUM_TYPE("file type", ENTRY_TYPES);

/* The sandbox side of a copy. */
struct remote {
    struct id id;
    const char *user;
};

static int call_files_api(const struct remote *remote, const char *verb, const char *path,
                          json_t **reply, struct error *err)
{
    json_t *body = json_pack("{s:o}", "user", json_text(remote->user));

    client_set_bytes(body, "path", path);
    return client_call(
        (struct api_request){"POST", API_PATH("/sandboxes/%s/files:%s", remote->id.text, verb),
                             body, .reply = reply},
        err);
}

static char *content_url(const struct remote *remote, const char *path)
{
    AUTO_FREE char *escaped = client_escape(path);
    AUTO_FREE char *user = client_escape(remote->user ?: "");

    return xasprintf("/sandboxes/%s/files?path=%s%s%s", remote->id.text, escaped,
                     *user ? "&user=" : "", user);
}

static int upload_stream(const struct remote *remote, FILE *file, mode_t mode, const char *to,
                         struct error *err)
{
    AUTO_FREE char *path = content_url(remote, to);

    return client_call((struct api_request){"PUT", API_PATH("%s&mode=%u", path, mode & ACCESSPERMS),
                                            .upload_file = file},
                       err);
}

static int upload_link(const struct remote *remote, const char *from, const char *to,
                       struct error *err)
{
    char target[PATH_MAX] = "";
    json_auto_t *result = NULL;
    json_t *command = json_array();

    if (readlink(from, target, sizeof(target) - 1) < 0)
        target[0] = '\0';
    for (const char *const *word = TEXTS("ln", "-sfn", "--", target, text_after(to, "~/") ?: to);
         *word; word++)
        json_array_append_new(command, json_text_base64(*word));
    TRY(client_call((struct api_request){"POST", API_PATH("/sandboxes/%s:exec", remote->id.text),
                                         json_pack("{s:o,s:o}", "command_base64", command, "user",
                                                   json_text(remote->user)),
                                         .reply = &result},
                    err));
    if (json_get_integer(result, "exit_code") != 0)
        return fail(err, EIO, "cannot create the link %s in the sandbox", to);
    return 0;
}

/*
 * `follow` is set for the path that the user named, which is copied even if it is a link or a pipe.
 */
static int upload_tree(const struct remote *remote, const char *from, const char *to, bool follow,
                       struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};
    struct stat status;

    if ((follow ? stat : lstat)(from, &status) < 0)
        return fail_errno(err, "%s", from);
    if (S_ISLNK(status.st_mode))
        return upload_link(remote, from, to, err);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !follow) {
        fprintf(stderr, "berth: skipping the special file %s\n", from);
        return 0;
    }
    if (!S_ISDIR(status.st_mode)) {
        AUTO_FCLOSE FILE *file = fopen(from, "re");

        return file ? upload_stream(remote, file, status.st_mode, to, err)
                    : fail_errno(err, "%s", from);
    }
    TRY(directory_list(from, &names, err));
    TRY(call_files_api(remote, "mkdir", to, NULL, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child_from = xasprintf("%s/%s", from, (char *)names.items[i]);
        AUTO_FREE char *child_to = xasprintf("%s/%s", to, (char *)names.items[i]);

        TRY(upload_tree(remote, child_from, child_to, false, err));
    }
    return 0;
}

/*
 * Writes a temporary file and renames it, so that an existing file is replaced only by a complete
 * one, and an existing link is not followed.
 */
static int download_file(const struct remote *remote, const char *from, mode_t mode, const char *to,
                         struct error *err)
{
    AUTO_FREE char *path = content_url(remote, from);
    AUTO_FREE char *directory = xstrndup(to, basename(to) - to);
    AUTO_FREE char *temporary = xasprintf("%s.%s", directory, id_new("berth-").text);
    AUTO_FCLOSE FILE *file =
        fdopen(open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & ACCESSPERMS), "w");

    if (!file)
        return fail(err, EIO, "cannot write in %s",
                    *directory ? directory : "the current directory");

    int result = client_call((struct api_request){"GET", path, .download = file}, err);
    if (result == 0 && (fflush(file) != 0 || rename(temporary, to) < 0))
        result = fail_errno(err, "%s", to);
    unlink(temporary);
    return result;
}

/* Replaces `*page` with the next page of the listing, or with the first page if it is NULL. */
static int next_page(const struct remote *remote, const char *directory, json_t **page,
                     struct error *err)
{
    const json_t *entries = json_object_get(*page, "entries");
    AUTO_FREE char *last = client_get_path(json_array_get(entries, json_array_size(entries) - 1));
    json_t *body = json_pack("{s:o}", "user", json_text(remote->user));

    client_set_bytes(body, "path", directory);
    client_set_bytes(body, "after", basename(last));
    return client_call((struct api_request){"POST",
                                            API_PATH("/sandboxes/%s/files:list", remote->id.text),
                                            body, .reply = page},
                       err);
}

static int download_entry(const struct remote *remote, const json_t *entry, const char *to,
                          int depth, struct error *err);

static int download_directory(const struct remote *remote, const char *from, const char *to,
                              int depth, struct error *err)
{
    json_auto_t *page = NULL;
    json_t *child;
    size_t index;

    TRY(directory_make(to, 0777, err));
    for (;;) {
        TRY(next_page(remote, from, &page, err));
        if (json_array_size(json_object_get(page, "entries")) == 0)
            return 0;
        json_array_foreach (json_object_get(page, "entries"), index, child) {
            AUTO_FREE char *path = client_get_path(child);
            const char *name = basename(path);
            AUTO_FREE char *child_to = xasprintf("%s/%s", to, name);

            if (!*name || text_equal(name, ".") || text_equal(name, ".."))
                return fail(err, EBADMSG, "the sandbox lists a file named '%s' in %s", name, from);
            TRY(download_entry(remote, child, child_to, depth + 1, err));
        }
    }
}

/*
 * Downloads one entry of a listing. `depth` is 0 for the path that the user named. The guest
 * chooses the names and links, so none of them may be able to redirect a write outside `to`.
 */
static int download_entry(const struct remote *remote, const json_t *entry, const char *to,
                          int depth, struct error *err)
{
    AUTO_FREE char *from = client_get_path(entry);
    struct stat status;

    switch (enum_parse(&entry_type_enum, json_get_text(entry, "file_type"))) {
    case ENTRY_FILE:
        return download_file(remote, from, json_get_integer(entry, "mode"), to, err);
    case ENTRY_SYMLINK:
        if (depth == 0)
            return download_file(remote, from, DEFFILEMODE, to, err);
        unlink(to);
        if (symlink(json_get_text(entry, "symlink_target") ?: "", to) < 0)
            return fail_errno(err, "%s", to);
        return 0;
    case ENTRY_DIRECTORY:
        if (depth > MAX_DEPTH)
            return fail(err, ENOTDIR, "%s is more than %d directories deep", to, MAX_DEPTH);
        if (depth > 0 && lstat(to, &status) == 0 && !S_ISDIR(status.st_mode))
            return fail(err, ENOTDIR, "%s already exists and is not a directory", to);
        return download_directory(remote, from, to, depth, err);
    default:
        return depth > 0 ? 0 : fail(err, EINVAL, "%s is not a file or a directory", from);
    }
}

/* Like cp(1), copies into an existing directory under the source's own name. */
static char *destination_for(const char *from, const char *to, bool to_is_directory)
{
    AUTO_FREE char *trimmed = xstrdup(from);

    for (size_t length = strlen(trimmed); length > 1 && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    if (!to_is_directory && to[strlen(to) - 1] != '/')
        return xstrdup(to);
    return xasprintf("%s/%s", to, text_equal(basename(trimmed), "..") ? "." : basename(trimmed));
}

static int copy_in(const struct remote *remote, const char *from, const char *to, struct error *err)
{
    if (text_equal(from, "-"))
        return upload_stream(remote, stdin, 0, to, err);

    AUTO_FREE char *destination = destination_for(
        from, to, call_files_api(remote, "stat", API_PATH("%s/.", to), NULL, err) == 0);
    return upload_tree(remote, from, destination, true, err);
}

static int copy_out(const struct remote *remote, const char *from, const char *to,
                    struct error *err)
{
    AUTO_FREE char *path = content_url(remote, from);
    json_auto_t *reply = NULL;
    struct stat status;
    bool exists = stat(to, &status) == 0;

    if (text_equal(to, "-") || (exists && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))) {
        AUTO_FCLOSE FILE *device =
            text_equal(to, "-") ? fdopen(dup(STDOUT_FILENO), "w") : fopen(to, "we");

        if (!device)
            return fail_errno(err, "%s", to);
        TRY(client_call((struct api_request){"GET", path, .download = device}, err));
        return fflush(device) != 0 ? fail_errno(err, "%s", to) : 0;
    }
    if (call_files_api(remote, "stat", API_PATH("%s/.", from), &reply, err) < 0)
        TRY(call_files_api(remote, "stat", from, &reply, err));

    AUTO_FREE char *destination = destination_for(from, to, exists && S_ISDIR(status.st_mode));
    return download_entry(remote, json_object_get(reply, "entry"), destination, 0, err);
}

/* Returns the path in a SANDBOX:PATH operand, or NULL if the operand is a local path. */
static const char *remote_path(const char *operand)
{
    size_t length = strcspn(operand, ":/");

    if (length == 0 || operand[length] != ':')
        return NULL;
    return operand[length + 1] ? operand + length + 1 : ".";
}

int command_cp(struct invocation *invocation, struct error *err)
{
    struct remote remote = {0};
    const struct usage usage = {
        "berth cp [OPTIONS] FROM TO",
        "Copies a file or a directory tree. One side is SANDBOX:PATH, where a relative path\n"
        "starts at the user's home. The other is a local path, or - for standard input or output.",
        .min_operands = 2, .max_operands = 2};
    const struct option_row options[] = {
        {"user", 'u', "USER", "Access the sandbox's files as this user", .value = &remote.user},
        {0}};
    const char *const *operands = command_parse(invocation, &usage, options);
    const char *from = remote_path(operands[0]), *to = remote_path(operands[1]);

    if (!from == !to || !*operands[0] || !*operands[1])
        usage_error("one of FROM and TO must be SANDBOX:PATH, and the other a local path");

    const char *remote_operand = from ? operands[0] : operands[1];
    AUTO_FREE char *reference = xstrndup(remote_operand, strcspn(remote_operand, ":"));
    TRY(sandbox_resolve(reference, &remote.id, err));
    return from ? copy_out(&remote, from, operands[1], err)
                : copy_in(&remote, operands[0], to, err);
}
