#include "cli/files/patch.h"

#include <ctype.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "cli/client/client.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/os/program.h"

/* The most that one files:read gives. */
#define MAX_COMPARED_SIZE MIB(16)

/* A path as it is in one snapshot. */
struct version {
    json_t *entry; /* NULL if it is absent */
    mode_t mode;   /* with its type; 0 unless it is a file or a symbolic link */
    FILE *content;
    bool too_large;
};

static void version_done(struct version *version)
{
    json_decref(version->entry);
    release_file(&version->content);
}

static int load_version(const char *snapshot, const char *path, struct version *version,
                        struct error *err)
{
    json_auto_t *location = json_pack("{s:s}", "user", "root");
    json_auto_t *reply = NULL;

    if (!snapshot)
        return 0;
    client_set_bytes(location, "path", path);
    TRY(client_call((struct api_request){"POST", API_PATH("/snapshots/%s/files:stat", snapshot),
                                         json_incref(location), .reply = &reply},
                    err));
    version->entry = json_incref(json_object_get(reply, "entry"));

    const char *type = json_get_text(version->entry, "file_type");
    if (!text_is_one_of(type, TEXTS("file", "symlink")))
        return 0;
    version->content = fdopen(memfd_create("diff", MFD_CLOEXEC), "w");
    if (!version->content)
        return fail_errno(err, "make a temporary file");
    version->too_large = json_get_integer(version->entry, "size_bytes") > MAX_COMPARED_SIZE;
    version->mode = S_IFREG | (json_get_integer(version->entry, "mode") & ALLPERMS);
    if (text_equal(type, "symlink")) {
        AUTO_FREE char *target = client_get_bytes(version->entry, "symlink_target");

        version->mode = S_IFLNK;
        fputs(target, version->content);
    } else if (!version->too_large) {
        json_object_set_new(location, "length", json_integer(MAX_COMPARED_SIZE));
        TRY(client_call((struct api_request){"POST", API_PATH("/snapshots/%s/files:read", snapshot),
                                             json_incref(location), .download = version->content},
                        err));
    }
    return fflush(version->content) != 0 ? fail_errno(err, "write a temporary file") : 0;
}

/* Returns the prefix and the path, in C's quotes if it has any odd byte. The caller frees it. */
static char *quote_path(const char *prefix, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};

    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        buffer_printf(&text, isprint(*at) && !strchr("\"\\", *at) ? "%c" : "\\%03o", *at);
    return xasprintf(strpbrk(text.data ?: "", "\\ ") ? "\"%s%s\"" : "%s%s", prefix,
                     text.data ?: "");
}

/* A guest wrote these lines, so a terminal is not given their control characters. */
static void print_lines(struct buffer *lines)
{
    if (!isatty(STDOUT_FILENO)) {
        fwrite(lines->data, 1, lines->length, stdout);
        return;
    }
    for (size_t at = 0; at < lines->length; at++) {
        AUTO_FREE char *piece = xstrndup(lines->data + at, strcspn(lines->data + at, "\t\n"));
        AUTO_FREE char *safe = text_printable(piece);

        at += strlen(piece);
        fputs(safe, stdout);
        putchar(lines->data[at]);
    }
}

static char *content_path(const struct version *version)
{
    return version->mode ? xasprintf("/proc/%d/fd/%d", getpid(), fileno(version->content))
                         : xstrdup("/dev/null");
}

static int print_patch(const char *path, const struct version *old, const struct version *new,
                       struct error *err)
{
    AUTO_FREE char *old_name = quote_path("a", path);
    AUTO_FREE char *new_name = quote_path("b", path);
    AUTO_FREE char *old_content = content_path(old);
    AUTO_FREE char *new_content = content_path(new);
    AUTO_BUFFER struct buffer lines = {0};

    if (old->too_large || new->too_large) {
        printf("Files %s and %s are too large to compare line by line\n", old_name, new_name);
        return 0;
    }
    /* diff exits with 1 if the files differ. */
    TRY(program_run(TEXTS("sh", "-c", "LC_ALL=C diff -u \"$@\" || [ $? = 1 ]", "diff", "--label",
                          old->mode ? old_name : "/dev/null", "--label",
                          new->mode ? new_name : "/dev/null", old_content, new_content),
                    &lines, err));
    if (lines.length == 0 && old->mode == new->mode)
        return 0;
    printf("diff --git %s %s\n", old_name, new_name);
    if (!old->mode)
        printf("new file mode %06o\n", new->mode);
    else if (!new->mode)
        printf("deleted file mode %06o\n", old->mode);
    else if (old->mode != new->mode)
        printf("old mode %06o\nnew mode %06o\n", old->mode, new->mode);
    if (lines.length > 0)
        print_lines(&lines);
    return 0;
}

/* The caller frees the result. */
static char *describe(const json_t *entry)
{
    if (!entry)
        return xstrdup("absent");
    return xasprintf("%s, mode %lo, owner %ld:%ld", json_get_text(entry, "file_type"),
                     json_get_integer(entry, "mode"), json_get_integer(entry, "owner_uid"),
                     json_get_integer(entry, "owner_gid"));
}

static bool needs_note(const struct version *old, const struct version *new)
{
    if ((old->entry && !old->mode) || (new->entry && !new->mode))
        return true;
    for (const char *const *name = TEXTS("owner_uid", "owner_gid"); *name; name++)
        if (old->entry && new->entry &&
            json_get_integer(old->entry, *name) != json_get_integer(new->entry, *name))
            return true;
    return false;
}

int patch_print(const char *path, const char *old_snapshot, const char *new_snapshot,
                struct error *err)
{
    AUTO(version_done) struct version old = {0};
    AUTO(version_done) struct version new = {0};
    const struct version absent = {0};

    TRY(load_version(old_snapshot, path, &old, err));
    TRY(load_version(new_snapshot, path, &new, err));
    if (needs_note(&old, &new)) {
        AUTO_FREE char *name = quote_path("", path);
        AUTO_FREE char *before = describe(old.entry);
        AUTO_FREE char *after = describe(new.entry);

        printf("%s: %s -> %s\n", name, before, after);
    }
    if (old.mode && new.mode && S_ISLNK(old.mode) != S_ISLNK(new.mode)) {
        TRY(print_patch(path, &old, &absent, err));
        TRY(print_patch(path, &absent, &new, err));
    } else if (old.mode || new.mode) {
        TRY(print_patch(path, &old, &new, err));
    }
    return fflush(stdout) != 0 ? fail_errno(err, "write") : 0;
}
