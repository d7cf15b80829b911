/*
 * Reads what a guest sends in a pull: object ids, notes, LFS pointers, and names in git's lists.
 * Covers cli/repo/guest.c cli/repo/notes.c cli/repo/lfs.c cli/repo/changes.c
 */
#include "cli/client/client.h"
#include "cli/repo/changes.h"
#include "cli/repo/guest.h"
#include "cli/repo/lfs.h"
#include "tests/fuzz/harness/fuzz.h"

#define SHA1 "0123456789abcdef0123456789abcdef01234567"
#define SHA256 SHA1 "0123456789abcdef01234567"

static struct bytes from_guest;

int client_call(struct api_request request, struct error *err)
{
    for (struct bytes rest = from_guest; rest.length > 0;) {
        struct bytes piece = take(&rest, piece_size(from_guest));

        if (fwrite(piece.data, piece.length, 1, request.download) != 1)
            return fail(err, EIO, "not saved");
    }
    return 0;
}

int git_run(const struct git *git UNUSED, const char *const *arguments, const char *input UNUSED,
            struct buffer *output, struct error *err UNUSED)
{
    bool is_blob = text_equal(arguments[0], "cat-file");

    if (is_blob)
        buffer_printf(output, "%zu\n", from_guest.length);
    buffer_append(output, from_guest.data, from_guest.length);
    if (is_blob)
        buffer_printf(output, "\n");
    return 0;
}

struct oid git_resolve(const struct git *git UNUSED, const char *revision, const char *type UNUSED)
{
    return oid_parse(revision);
}

/* The id in an LFS pointer becomes the name of a file on the host. */
int repository_scratch(struct repository *repository UNUSED, const char *name, char **path UNUSED,
                       struct error *err)
{
    assert(strlen(name) == strlen(SHA256) && strspn(name, HEX_DIGITS) == strlen(SHA256));
    return fail(err, ENOENT, "no such file");
}

void fuzz_set_up(void)
{
    SEED(SHA1 " " SHA256 " " SHA1 " refs/heads/main\nPACK");
    SEED("version https://git-lfs.github.com/spec/v1\noid sha256:" SHA256 "\nsize 1\n");
    SEED("branch 'a\x1b'");
    SEED("error: open(\"a\"): Permission denied");
    SEED(":100644 160000 0 1 T\0a\0"
         "1\t2\ta\x1b\0-\t-\tb\0");
}

static void assert_safe_for_terminal(const struct buffer *lines)
{
    for (size_t i = 0; i < lines->length; i++)
        assert(lines->data[i] == '\n' || (unsigned char)lines->data[i] >= ' ');
}

/* Ids become arguments of git. */
static void read_ids(void)
{
    struct work_state sent = {0};
    struct error err;

    assert(guest_read_sent("sbx_1", "", &sent, &err) == 0 || err.code == EFBIG);
    for (const char *const *id = TEXTS(sent.head.text, sent.index.text, sent.tree.text); *id; id++)
        assert(!**id || (strspn(*id, HEX_DIGITS) == strlen(*id) && strlen(*id) >= strlen(SHA1) &&
                         contains(from_guest, *id)));
}

static void split_first_line(void)
{
    AUTO_BUFFER struct buffer line = {0};
    AUTO_FREE char *rest = NULL;
    size_t length = 0;
    struct guest_output output = {open_memstream(&rest, &length), &line, INT64_MAX};
    struct error err;

    assert(guest_download("sbx_1", "file", &output, &err) == 0);
    fclose(output.file);
    assert(line.length == 0 || !memchr(line.data, '\n', line.length - 1));
    buffer_append(&line, rest, length);
    assert(same_bytes(buffer_bytes(&line), from_guest));
}

static void read_notes(void)
{
    AUTO(notes_done) struct notes notes = {0};
    AUTO_FREE char *line = text_of(from_guest);

    notes_add_message(&notes, from_guest.length % 2 ? "" : "submodule/", line);
    assert_safe_for_terminal(&notes.text);
}

static void read_changes(void)
{
    AUTO(changes_done) struct changes changes = {0};
    struct work_state sent = {.tree = {SHA1}}, now = {{SHA1}};
    struct error err;

    assert(changes_add(&changes, NULL, "", &sent, &now, &err) == 0);
    assert(changes.insertions >= 0 && changes.deletions >= 0);
    assert_safe_for_terminal(&changes.details);
}

static void read_lfs_pointer(void)
{
    struct repository repository = {.path = "", .common_directory = "/nonexistent"};
    AUTO_OWNING_LIST struct list downloaded = {0};
    int missing = 0;
    struct error err;

    assert(lfs_download(&repository, NULL, "sbx_1", "", &downloaded, &missing, &err) == 0);
    assert(missing == 0 || contains(from_guest, "\noid sha256:"));
}

void fuzz(struct bytes input)
{
    from_guest = input;
    read_ids();
    split_first_line();
    read_notes();
    read_changes();
    read_lfs_pointer();
}
