/* `berth diff`, `restore` and `peek`: the files inside snapshots. */
#include <string.h>

#include "cli/client/sandbox.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/snapshots/manage.h"
#include "lib/alloc.h"
#include "lib/service/settings.h"

#define MAX_READ_SIZE MIB(16)

static void print_change(const json_t *item)
{
    const char *change = json_get_text(item, "change");
    AUTO_FREE char *raw = client_get_path(item);
    AUTO_FREE char *path = text_printable(raw);

    printf("%c\t%s\n",
           text_equal(change, "added")     ? 'A'
           : text_equal(change, "removed") ? 'D'
                                           : 'M',
           path);
}

int command_diff(int argc, char **argv, struct error *err)
{
    const struct usage usage = {
        "berth diff [OPTIONS] FROM TO [PATH]",
        "Lists the files that were added (A), deleted (D) or modified (M) from one snapshot to\n"
        "another. Each is an id or a label.",
        2, 3};
    bool as_json = false;
    const struct option_row options[] = {JSON_OPTION(as_json), {0}};
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    AUTO_FREE char *path = client_escape(operands[2] ?: "/");
    json_auto_t *changes = NULL;
    struct id from, to;
    json_t *change;
    size_t index;

    TRY(snapshot_resolve(operands[0], NULL, &from, err));
    TRY(snapshot_resolve(operands[1], NULL, &to, err));
    TRY(client_list(API_PATH("/snapshots/%s/diff?to=%s&path=%s", from.text, to.text, path),
                    &changes, err));
    if (as_json)
        return table_print(NULL, changes, true);
    json_array_foreach (changes, index, change)
        print_change(change);
    return 0;
}

int command_restore(int argc, char **argv, struct error *err)
{
    const struct usage usage = {
        "berth restore [OPTIONS] SANDBOX SNAPSHOT PATH [DESTINATION]",
        "Brings a file or a tree back from a snapshot into a running sandbox, with its modes and\n"
        "owners. Files that the snapshot does not have stay.",
        3, 4};
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, NULL, argc, argv);
    json_auto_t *reply = NULL;
    struct id sandbox, snapshot;

    TRY(sandbox_resolve(operands[0], &sandbox, err));
    TRY(snapshot_resolve(operands[1], sandbox.text, &snapshot, err));

    json_t *body = json_pack("{s:s}", "snapshot_id", snapshot.text);
    client_set_bytes(body, "path", operands[2]);
    client_set_bytes(body, "destination", operands[3]);
    TRY(client_call((struct api_request){"POST",
                                         API_PATH("/sandboxes/%s/files:restore", sandbox.text),
                                         body, .reply = &reply},
                    err));

    int64_t count = json_get_integer(reply, "files_restored");
    printf("Restored %ld file%s\n", count, count == 1 ? "" : "s");
    return 0;
}

static int print_file(const char *snapshot_id, const json_t *location, struct error *err)
{
    for (int64_t offset = 0;; offset += MAX_READ_SIZE) {
        AUTO_FREE char *data = NULL;
        size_t length = 0;
        AUTO_FCLOSE FILE *block = check_allocation(open_memstream(&data, &length));
        json_t *body = json_deep_copy(location);

        json_object_set_new(body, "offset", json_integer(offset));
        json_object_set_new(body, "length", json_integer(MAX_READ_SIZE));
        TRY(client_call((struct api_request){"POST",
                                             API_PATH("/snapshots/%s/files:read", snapshot_id),
                                             body, .download = block},
                        err));
        if (fflush(block) != 0 || fwrite(data, 1, length, stdout) != length || fflush(stdout) != 0)
            return errno == EPIPE ? 0 : fail_errno(err, "write the file");
        if (length < MAX_READ_SIZE)
            return 0;
    }
}

/* Or a link to one: only then is there a "." in it. */
static bool is_directory(const char *snapshot_id, const char *path, const json_t *location)
{
    AUTO_FREE char *dot_path = xasprintf("%s/.", path);
    json_t *body = json_deep_copy(location);
    struct error err;

    client_set_bytes(body, "path", dot_path);
    return client_call((struct api_request){"POST",
                                            API_PATH("/snapshots/%s/files:stat", snapshot_id),
                                            body},
                       &err) == 0;
}

int command_peek(int argc, char **argv, struct error *err)
{
    static const struct column columns[] = {
        {"TYPE", "file_type"},       {"OWNER", "owner_uid"}, {"SIZE", "size_bytes"},
        {"MODIFIED", "modified_at"}, {"NAME", "name"},       {0},
    };
    const struct usage usage = {"berth peek [OPTIONS] SNAPSHOT [PATH]",
                                "Prints a file, or lists a directory, as it was in a snapshot. No "
                                "VM starts.\nA relative path starts at the user's home.",
                                1, 2};
    const char *user = NULL;
    bool as_json = false;
    const struct option_row options[] = {
        {"user", 'u', "USER", "Whose rights and home apply", .value = &user},
        JSON_OPTION(as_json),
        {0},
    };
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    json_auto_t *location = json_pack("{s:o}", "user", json_text(user));
    json_auto_t *listing = NULL;
    struct id snapshot;

    client_set_bytes(location, "path", operands[1] ?: "~");
    TRY(snapshot_resolve(operands[0], NULL, &snapshot, err));

    if (!is_directory(snapshot.text, operands[1] ?: "~", location))
        return print_file(snapshot.text, location, err);
    TRY(client_call((struct api_request){"POST",
                                         API_PATH("/snapshots/%s/files:list", snapshot.text),
                                         json_incref(location), .reply = &listing},
                    err));
    return table_print(columns, json_object_get(listing, "entries"), as_json);
}
