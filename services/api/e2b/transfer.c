#include "services/api/e2b/transfer.h"

#include <string.h>

#include "lib/alloc.h"
#include "services/api/e2b/filesystem.h"
#include "services/api/guest/transfer.h"
#include "services/api/http/request_body.h"

#define METADATA_HEADER "x-metadata-"
#define MAX_FILES 10000

struct upload {
    struct envd envd;
    struct place place; /* its path is NULL unless the query gives one */
    struct list labels;
    json_t *written;
};

static void upload_done(struct upload *upload)
{
    envd_done(&upload->envd);
    list_done_owning(&upload->labels);
    json_decref(upload->written);
}

static int read_path(struct request *request, enum presence presence, struct place *place,
                     struct error *err)
{
    struct input query = input_of_query(request);

    *place = (struct place){.as_root = true};
    TRY(input_text(&query, "username", FIELD_OPTIONAL, MAX_USER_LENGTH, &place->user, err));
    return input_text(&query, "path", presence, MAX_PATH_LENGTH, &place->path, err);
}

/* Passes on a failure, in envd's words if it has its own for that cause. */
static int translate_read_failure(struct request *request, const char *path, struct error *err)
{
    switch (request->guest_errno) {
    case ENOENT:
        return refuse(request, err, NOT_FOUND, "path '%s' does not exist", path);
    case EISDIR:
        return refuse(request, err, INVALID_REQUEST, "path '%s' is a directory", path);
    default:
        return failed(err);
    }
}

int envd_download(struct request *request, struct error *err)
{
    AUTO_ENVD struct envd envd = {0};
    struct place place;

    TRY(read_path(request, FIELD_REQUIRED, &place, err));
    TRY(envd_open(&envd, request, err));
    if (transfer_send_file(&envd.connection, &(struct file_read){&place}, err) < 0)
        return translate_read_failure(request, place.path, err);
    return 0;
}

/* Writes in place, so that a watcher sees the same events as on E2B. */
static int begin_file(void *context, const char *name, struct error *err)
{
    struct upload *upload = context;
    struct request *request = upload->envd.request;
    struct place place = upload->place;

    if (!place.path)
        place.path = name;
    if (!place.path)
        return refuse_field(request, err, "path", "is required, unless each part has a filename");
    if (json_array_size(upload->written) == (upload->place.path ? 1 : MAX_FILES))
        return refuse(request, err, INVALID_REQUEST,
                      "an upload takes one file with a path, and at most %d without", MAX_FILES);
    return transfer_begin_write(&upload->envd.connection,
                                &(struct file_write){&place, .parents = true, .in_place = true,
                                                     .labels = list_array(&upload->labels)},
                                err);
}

static int add_to_file(void *context, struct bytes data, struct error *err)
{
    return transfer_write(&((struct upload *)context)->envd.connection, data, err);
}

static int end_file(void *context, struct error *err)
{
    struct upload *upload = context;
    struct agent_connection *connection = &upload->envd.connection;

    TRY(agent_connection_call(connection, MESSAGE(done), TYPE(done), err));

    const char *path = ((const struct done *)connection->frame)->path ?: "";
    if (strlen(path) > (size_t)2 * MAX_PATH_LENGTH)
        return agent_connection_reject_frame(connection, err);

    json_t *metadata =
        envd_metadata_view(&(struct file_entry){.labels = list_array(&upload->labels)});
    return json_array_append_new(
        upload->written, json_pack("{s:o,s:s,s:o,s:o*}", "name", json_text(basename(path)), "type",
                                   "file", "path", json_text(path), "metadata", metadata));
}

int envd_upload(struct request *request, struct error *err)
{
    AUTO(upload_done) struct upload upload = {.written = json_array()};
    const char *name;
    json_t *value;

    TRY(read_path(request, FIELD_OPTIONAL, &upload.place, err));
    json_object_foreach (request->http->headers, name, value)
        if (text_after(name, METADATA_HEADER))
            list_add_format(&upload.labels, "%s=%s", text_after(name, METADATA_HEADER),
                            json_string_value(value));
    TRY(envd_open(&upload.envd, request, err));
    if (body_read_files(request, &(struct file_sink){begin_file, add_to_file, end_file, &upload},
                        err) == 0)
        return reply_json(request, 200, json_incref(upload.written));
    if (request->guest_errno == ENOSPC)
        request_set_refusal(request, NO_SPACE);
    /* The agent's message has the C library's capital letter, and clients match envd's text. */
    return request->guest_errno == EISDIR ? fail_context(err, "path is a directory") : failed(err);
}
