/* `berth cp`: files, links and whole trees, in either direction. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/client/sandbox.h"
#include "cli/commands.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"

#define MAX_DEPTH 200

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
        json_array_append_new(command, json_base64((struct bytes){*word, strlen(*word)}));
    TRY(client_call((struct api_request){"POST", API_PATH("/sandboxes/%s:exec", remote->id.text),
                                         json_pack("{s:o,s:o}", "command_base64", command, "user",
                                                   json_text(remote->user)),
                                         .reply = &result},
                    err));
    return json_get_integer(result, "exit_code")
               ? fail(err, EIO, "cannot make the link %s in the sandbox", to)
               : 0;
}

static int upload_tree(const struct remote *remote, const char *from, const char *to, bool follow,
                       struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};
    struct stat status;

    if ((follow ? stat : lstat)(from, &status) < 0)
        return fail_errno(err, "%s", from);
    if (S_ISLNK(status.st_mode))
        return upload_link(remote, from, to, err);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !follow)
        return fprintf(stderr, "berth: skipping the special file %s\n", from) < 0;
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

/* What was there stays until the whole file has come, and a link that was there is not followed. */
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

/* Replaces `page` with the entries that follow it, or with the first if it is NULL. */
static int next_page(const struct remote *remote, const char *directory, json_t **page,
                     struct error *err)
{
    const json_t *entries = json_object_get(*page, "entries");
    AUTO_FREE char *last = client_get_path(json_array_get(entries, json_array_size(entries) - 1));
    json_t *body = json_pack("{s:o}", "user", json_text(remote->user));

    client_set_bytes(body, "path", directory);
    client_set_bytes(body, "after", basename(last));
    TRY(client_call((struct api_request){"POST",
                                         API_PATH("/sandboxes/%s/files:list", remote->id.text),
                                         body, .reply = page},
                    err));
    return json_array_size(json_object_get(*page, "entries")) > 0;
}

static int download_entry(const struct remote *remote, const json_t *entry, const char *to,
                          int depth, struct error *err);

static int download_directory(const struct remote *remote, const char *from, const char *to,
                              int depth, struct error *err)
{
    json_auto_t *page = NULL;
    json_t *child;
    size_t index;
    int more;

    TRY(directory_make(to, 0777, err));
    while ((more = next_page(remote, from, &page, err)) > 0) {
        json_array_foreach (json_object_get(page, "entries"), index, child) {
            AUTO_FREE char *path = client_get_path(child);
            const char *name = basename(path);
            AUTO_FREE char *child_to = xasprintf("%s/%s", to, name);

            if (!*name || text_equal(name, ".") || text_equal(name, ".."))
                return fail(err, EBADMSG, "the sandbox lists a file named '%s' in %s", name, from);
            TRY(download_entry(remote, child, child_to, depth + 1, err));
        }
    }
    return more;
}

/* The guest chooses these names and links, and none may lead a write out of `to`. */
static int download_entry(const struct remote *remote, const json_t *entry, const char *to,
                          int depth, struct error *err)
{
    const char *type = json_get_text(entry, "file_type");
    AUTO_FREE char *from = client_get_path(entry);
    struct stat status;

    if (text_equal(type, "file") || (text_equal(type, "symlink") && depth == 0))
        return download_file(
            remote, from, text_equal(type, "file") ? json_get_integer(entry, "mode") : DEFFILEMODE,
            to, err);
    if (text_equal(type, "symlink")) {
        unlink(to);
        return symlink(json_get_text(entry, "symlink_target") ?: "", to) < 0
                   ? fail_errno(err, "%s", to)
                   : 0;
    }
    if (!text_equal(type, "directory"))
        return depth ? 0 : fail(err, EINVAL, "%s is not a file or a directory", from);
    if (depth > MAX_DEPTH || (depth > 0 && lstat(to, &status) == 0 && !S_ISDIR(status.st_mode)))
        return fail(err, ENOTDIR, "%s is too deep, or is there already and not a directory", to);
    return download_directory(remote, from, to, depth, err);
}

/* As cp(1) does it: into a directory that exists, under the source's own name. */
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

/* The path after SANDBOX:, or NULL for a local one. */
static const char *remote_path(const char *operand)
{
    size_t length = strcspn(operand, ":/");

    return length > 0 && operand[length] == ':' ? operand[length + 1] ? operand + length + 1 : "."
                                                : NULL;
}

int command_cp(int argc, char **argv, struct error *err)
{
    struct remote remote = {0};
    const struct usage usage = {
        "berth cp [OPTIONS] FROM TO",
        "Copies a file or a tree. One side is SANDBOX:PATH, where a relative path starts at the\n"
        "user's home; the other is local, or - for standard input or output.",
        2, 2};
    const struct option_row options[] = {
        {"user", 'u', "USER", "Whose rights apply in the sandbox", .value = &remote.user}, {0}};
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    const char *from = remote_path(operands[0]), *to = remote_path(operands[1]);

    if (!from == !to || !*operands[0] || !*operands[1])
        usage_error("one of FROM and TO must be SANDBOX:PATH, and the other a local path");

    AUTO_FREE char *reference = xstrndup(operands[!from], strcspn(operands[!from], ":"));
    TRY(sandbox_resolve(reference, &remote.id, err));
    return from ? copy_out(&remote, from, operands[1], err)
                : copy_in(&remote, operands[0], to, err);
}
