/* `berth cp`: copies files, symbolic links and directory trees into or out of a sandbox. */
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "cli/client/lookup.h"
#include "cli/client/progress.h"
#include "cli/commands.h"
#include "cli/files/download.h"
#include "cli/files/upload.h"
#include "lib/alloc.h"

static char *without_final_slashes(const char *path)
{
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    return xstrndup(path, length);
}

static char *name_of(const char *path)
{
    AUTO_FREE char *trimmed = without_final_slashes(path);

    return xstrdup(basename(trimmed));
}

/* A path such as dir/. stands for what is in the directory. */
static bool names_contents(const char *path)
{
    AUTO_FREE char *name = name_of(path);

    return text_is_one_of(name, TEXTS(".", "..", "")) || text_equal(path, "~");
}

/* Like cp(1), copies into an existing directory under the source's own name. */
static char *destination_for(const char *from, const char *to, bool to_is_directory)
{
    AUTO_FREE char *name = name_of(from);
    bool has_slash = to[strlen(to) - 1] == '/';

    if (names_contents(from) || (!to_is_directory && !has_slash))
        return without_final_slashes(to);
    return xasprintf("%s%s%s", to, has_slash ? "" : "/", name);
}

static int copy_in(const struct remote *remote, const char *from, const char *to, struct error *err)
{
    if (text_equal(from, "-"))
        return upload_stream(remote, stdin, to, err);

    AUTO_FREE char *destination = destination_for(
        from, to, remote_call(remote, "stat", API_PATH("%s/.", to), NULL, err) == 0);
    return upload_path(remote, from, destination, names_contents(from), err);
}

/* Describes the target in place of a link, so that its copy gets the target's mode and time. */
static int stat_following_links(const struct remote *remote, const char *path, json_t **reply,
                                struct error *err)
{
    AUTO_FREE char *next = xstrdup(path);

    for (int links = 0; links <= MAXSYMLINKS; links++) {
        json_decref(TAKE(*reply));
        TRY(remote_call(remote, "stat", next, reply, err));

        const json_t *entry = json_object_get(*reply, "entry");
        if (!text_equal(json_get_text(entry, "file_type"), "symlink"))
            return 0;

        AUTO_FREE char *link = client_get_path(entry);
        AUTO_FREE char *target = client_get_bytes(entry, "symlink_target");
        free(next);
        next = *target == '/' ? TAKE(target)
                              : xasprintf("%.*s%s", (int)(basename(link) - link), link, target);
    }
    return fail(err, ELOOP, "%s has too many levels of symbolic links", path);
}

static int copy_out(const struct remote *remote, const char *from, const char *to,
                    struct error *err)
{
    AUTO_FREE char *path = remote_content_url(remote, from);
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
    if (remote_call(remote, "stat", API_PATH("%s/.", from), &reply, err) < 0)
        TRY(stat_following_links(remote, from, &reply, err));

    AUTO_FREE char *destination = destination_for(from, to, exists && S_ISDIR(status.st_mode));
    const json_t *entry = json_object_get(reply, "entry");

    /* A link inside the directory that the user named may be the guest's, from an earlier copy. */
    if (text_equal(json_get_text(entry, "file_type"), "directory") && !names_contents(from) &&
        !text_equal(destination, to) && lstat(destination, &status) == 0 && S_ISLNK(status.st_mode))
        return fail(err, ENOTDIR, "%s already exists and is not a directory", destination);
    return download_path(remote, entry, destination, names_contents(from), err);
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
        "Copies a file or a directory tree, with modes and modification times. One side is\n"
        "SANDBOX:PATH, where a relative path starts at the user's home. The other is a local "
        "path,\n"
        "or - for standard input or output. DIR/. copies what is in DIR. Existing files are\n"
        "replaced and none is deleted. A copy that is interrupted or does not fit changes nothing.",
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

    bool is_typed = text_equal(operands[0], "-") && isatty(STDIN_FILENO);
    bool is_shown = text_equal(operands[1], "-") && !stdout_is_file();
    SHOW_PROGRESS(is_typed || is_shown ? NULL : "Copying");
    return from ? copy_out(&remote, from, operands[1], err)
                : copy_in(&remote, operands[0], to, err);
}
