/* `berth restore` and `berth peek`: work with the files inside snapshots. */
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/progress.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/alloc.h"

#define MAX_READ_SIZE MIB(16)

int command_restore(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth restore [OPTIONS] SANDBOX SNAPSHOT PATH [DESTINATION]",
        "Copies a file or a directory tree from a snapshot into a running sandbox, with its modes\n"
        "and owners. Files that are not in the snapshot are left alone.",
        .min_operands = 3, .max_operands = 4};
    const char *const *operands = command_parse(invocation, &usage, NULL);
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
    SHOW_PROGRESS_OF_OUTPUT("Reading");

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

/* PATH/. exists only if PATH is a directory or a link to one. */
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

int command_peek(struct invocation *invocation, struct error *err)
{
    static const struct column columns[] = {
        {"TYPE", "file_type"},       {"OWNER", "owner_uid"}, {"SIZE", "size_bytes"},
        {"MODIFIED", "modified_at"}, {"NAME", "name"},       {0},
    };
    const struct usage usage = {
        "berth peek [OPTIONS] SNAPSHOT [PATH]",
        "Prints a file or lists a directory as it was in a snapshot, without starting a VM.\n"
        "A relative path starts at the user's home.",
        .min_operands = 1, .max_operands = 2};
    const char *user = NULL;
    bool as_json = false;
    const struct option_row options[] = {
        {"user", 'u', "USER", "Use this user's permissions and home directory", .value = &user},
        JSON_OPTION(as_json),
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    json_auto_t *location = json_pack("{s:o}", "user", json_text(user));
    json_auto_t *listing = NULL;
    struct id snapshot;

    client_set_bytes(location, "path", operands[1] ?: "~");
    TRY(snapshot_resolve(operands[0], NULL, &snapshot, err));

    bool lists = is_directory(snapshot.text, operands[1] ?: "~", location);
    if (!lists && as_json)
        usage_error("--json lists a directory, which %s is not; leave it out to print a file",
                    operands[1] ?: "~");
    if (!lists)
        return print_file(snapshot.text, location, err);
    TRY(client_call((struct api_request){"POST",
                                         API_PATH("/snapshots/%s/files:list", snapshot.text),
                                         json_incref(location), .reply = &listing},
                    err));
    table_print(columns, json_object_get(listing, "entries"), as_json);
    return 0;
}
