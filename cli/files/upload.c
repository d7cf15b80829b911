#include "cli/files/upload.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/os/file.h"

/* A tree's small files are sent together, within the limits of files:write_batch. */
#define MAX_BATCHED_FILE_SIZE KIB(256)
#define FULL_BATCH_ENTRIES 256
#define FULL_BATCH_SIZE MIB(2)

struct upload {
    const struct remote *remote;
    json_t *batch; /* the entries that have not been sent yet */
    size_t batch_size;
    size_t file_count; /* of the regular files so far, sent or not */
};

int upload_stream(const struct remote *remote, FILE *file, mode_t mode, const char *to,
                  struct error *err)
{
    AUTO_FREE char *path = remote_content_url(remote, to);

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

static int send_batch(struct upload *upload, struct error *err)
{
    if (json_array_size(upload->batch) == 0)
        return 0;

    const char *path = API_PATH("/sandboxes/%s/files:write_batch", upload->remote->id.text);
    json_t *body = json_pack("{s:O,s:b,s:o}", "entries", upload->batch, "parents", true, "user",
                             json_text(upload->remote->user));
    if (client_call((struct api_request){"POST", path, body}, err) < 0) {
        /* The message names the file, and its index in the batch means nothing to the user. */
        struct error cause = *err;
        int prefix_length = 0;

        sscanf(cause.message, "entries.%*[0-9]: %n", &prefix_length);
        return fail(err, cause.code, "%s", cause.message + prefix_length);
    }
    json_array_clear(upload->batch);
    upload->batch_size = 0;
    return 0;
}

/* An upload takes a mode of 0 to mean the default, so this sets it by appending nothing. */
static int remove_permissions(const struct remote *remote, const char *path, struct error *err)
{
    json_t *body = json_pack("{s:s,s:b,s:i,s:o}", "data_base64", "", "append", true, "mode", 0,
                             "user", json_text(remote->user));

    client_set_bytes(body, "path", path);
    return client_call(
        (struct api_request){"POST", API_PATH("/sandboxes/%s/files:write", remote->id.text), body},
        err);
}

static int upload_file(const struct remote *remote, const char *from, mode_t mode, const char *to,
                       struct error *err)
{
    AUTO_FCLOSE FILE *file = fopen(from, "re");

    if (!file)
        return fail_errno(err, "%s", from);
    TRY(upload_stream(remote, file, mode, to, err));
    return mode & ACCESSPERMS ? 0 : remove_permissions(remote, to, err);
}

static int upload_regular_file(struct upload *upload, const char *from, const struct stat *status,
                               const char *to, struct error *err)
{
    AUTO_BUFFER struct buffer data = {0};
    int result = status->st_size > MAX_BATCHED_FILE_SIZE
                     ? -EFBIG
                     : file_read(from, MAX_BATCHED_FILE_SIZE, &data, err);

    upload->file_count++;
    if (result == -EFBIG)
        return upload_file(upload->remote, from, status->st_mode, to, err);
    TRY(result);

    json_t *entry = json_pack("{s:o,s:i}", "data_base64", json_base64(buffer_bytes(&data)), "mode",
                              (int)(status->st_mode & ACCESSPERMS));
    client_set_bytes(entry, "path", to);
    json_array_append_new(upload->batch, entry);
    upload->batch_size += data.length;
    if (json_array_size(upload->batch) == FULL_BATCH_ENTRIES ||
        upload->batch_size >= FULL_BATCH_SIZE)
        return send_batch(upload, err);
    return 0;
}

/* Writing a file creates its parents, so only a link or the lack of any file needs a mkdir. */
static int upload_directory(struct upload *upload, const char *from, const char *to,
                            struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};
    size_t files_before = upload->file_count;

    TRY(directory_list(from, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child_from = xasprintf("%s/%s", from, (char *)names.items[i]);
        AUTO_FREE char *child_to = xasprintf("%s/%s", to, (char *)names.items[i]);
        struct stat status;

        if (lstat(child_from, &status) < 0)
            return fail_errno(err, "%s", child_from);
        if (S_ISREG(status.st_mode)) {
            TRY(upload_regular_file(upload, child_from, &status, child_to, err));
        } else if (S_ISDIR(status.st_mode)) {
            TRY(upload_directory(upload, child_from, child_to, err));
        } else if (S_ISLNK(status.st_mode)) {
            TRY(remote_call(upload->remote, "mkdir", to, NULL, err));
            TRY(upload_link(upload->remote, child_from, child_to, err));
        } else {
            fprintf(stderr, "berth: skipping the special file %s\n", child_from);
        }
    }
    return upload->file_count > files_before ? 0
                                             : remote_call(upload->remote, "mkdir", to, NULL, err);
}

int upload_path(const struct remote *remote, const char *from, const char *to, struct error *err)
{
    json_auto_t *batch = json_array();
    struct upload upload = {remote, batch};
    struct stat status;

    if (stat(from, &status) < 0)
        return fail_errno(err, "%s", from);
    if (!S_ISDIR(status.st_mode))
        return upload_file(remote, from, status.st_mode, to, err);
    TRY(upload_directory(&upload, from, to, err));
    return send_batch(&upload, err);
}
