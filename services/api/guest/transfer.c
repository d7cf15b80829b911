#include "services/api/guest/transfer.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "services/api/guest/agent_connection.h"
#include "services/api/guest/guest_path.h"
#include "services/api/http/idempotency.h"
#include "services/api/snapshots/store_connection.h"

#define MAX_PART_SIZE MIB(16)
#define MAX_BATCH_ENTRIES 256
#define MAX_BATCH_SIZE MIB(3)
/* A batch whose paths total more than this might not fit in a frame, and is sent file by file. */
#define MAX_FRAME_PATHS_SIZE KIB(512)

struct batch {
    int count;
    size_t paths_size;
    struct batch_entry {
        struct place place;
        struct file_write write;
        struct buffer data;
        struct whole_file file;
    } *entries;
};

int files_connect(struct agent_connection *connection, struct request *request, struct error *err)
{
    if (request_parameter(request, "sandbox_id"))
        return agent_connection_open_path(connection, request, err);
    return store_connection_open(connection, request, request_parameter(request, "snapshot_id"),
                                 NULL, err);
}

int transfer_send_file(struct agent_connection *connection, const struct file_read *read,
                       struct error *err)
{
    struct http *http = connection->request->http;
    int64_t remaining = read->length ?: INT64_MAX;
    bool ended;

    TRY(agent_connection_call(connection, MESSAGE_OF(file_read, read), TYPE(done), err));
    http_set_header(http, "Content-Security-Policy", "sandbox");
    http_begin(http, 200, "application/octet-stream", UNKNOWN_LENGTH);
    for (;;) {
        TRY(agent_connection_next(connection, TYPE(chunk), &ended, err));
        if (ended)
            break;

        const struct chunk *chunk = connection->frame;
        remaining -= (int64_t)chunk->data.length;
        if (chunk->data.length == 0 || remaining < 0)
            return agent_connection_reject_frame(connection, err);
        TRY(http_write(http, chunk->data.data, chunk->data.length, err));
    }
    http_end(http);
    return 0;
}

int transfer_read(struct agent_connection *connection, const struct file_read *read,
                  struct buffer *data, struct error *err)
{
    bool ended;

    TRY(agent_connection_call(connection, MESSAGE_OF(file_read, read), TYPE(done), err));
    for (;;) {
        TRY(agent_connection_next(connection, TYPE(chunk), &ended, err));
        if (ended)
            return 0;

        const struct chunk *chunk = connection->frame;
        buffer_append(data, chunk->data.data, chunk->data.length);
        if (chunk->data.length == 0 || (int64_t)data->length > read->length)
            return agent_connection_reject_frame(connection, err);
    }
}

static int send_file(struct request *request, const struct file_read *read, struct error *err)
{
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    TRY(files_connect(&connection, request, err));
    return transfer_send_file(&connection, read, err);
}

int files_download(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    struct place place = {0};

    TRY(guest_path_read(&query, "path", &place, err));
    return send_file(request, &(struct file_read){&place}, err);
}

int files_read(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    struct place place = {0};
    struct file_read read = {&place};

    TRY(guest_path_read(&body, "path", &place, err));
    TRY(input_integer(&body, "offset", FIELD_OPTIONAL, 0, INT64_MAX - MAX_PART_SIZE, &read.offset,
                      err));
    TRY(input_integer(&body, "length", FIELD_REQUIRED, 1, MAX_PART_SIZE, &read.length, err));
    return send_file(request, &read, err);
}

int transfer_write(struct agent_connection *connection, struct bytes data, struct error *err)
{
    for (size_t sent = 0; sent < data.length; sent += CHUNK_SIZE)
        TRY(agent_connection_send(
            connection,
            MESSAGE(chunk, {(const char *)data.data + sent, MIN(data.length - sent, CHUNK_SIZE)}),
            err));
    return 0;
}

int transfer_begin_write(struct agent_connection *connection, const struct file_write *write,
                         struct error *err)
{
    TRY(agent_connection_call(connection, MESSAGE_OF(file_write, write), TYPE(done), err));
    connection->idle = false;
    return 0;
}

static int write_whole(struct agent_connection *connection, const struct file_write *write,
                       struct buffer *data, struct error *err)
{
    TRY(transfer_begin_write(connection, write, err));
    TRY(transfer_write(connection, buffer_bytes(data), err));
    return agent_connection_call(connection, MESSAGE(done), TYPE(done), err);
}

int files_upload(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    AUTO_BUFFER struct buffer data = {0};
    struct place place = {0};
    struct file_write write = {&place, .parents = true};
    json_int_t written = 0;

    TRY(guest_path_read(&query, "path", &place, err));
    TRY(input_integer(&query, "mode", FIELD_OPTIONAL, 0, ACCESSPERMS, &write.mode, err));
    TRY(files_connect(&connection, request, err));
    TRY(transfer_begin_write(&connection, &write, err));
    for (bool ended = false; !ended;) {
        TRY(http_read_body(request->http, &data, &ended, err));
        written += (json_int_t)data.length;
        TRY(transfer_write(&connection, buffer_bytes(&data), err));
        buffer_consume(&data, data.length);
    }
    TRY(agent_connection_call(&connection, MESSAGE(done), TYPE(done), err));
    return reply_json(request, 200, json_pack("{s:I}", "bytes_written", written));
}

/* Reads the description of one file, from a single write or from a batch. */
static int read_entry(const struct input *entry, struct place *place, struct file_write *write,
                      struct buffer *data, struct error *err)
{
    int64_t mode = -1;

    write->place = place;
    TRY(guest_path_read(entry, "path", place, err));
    TRY(input_integer(entry, "mode", FIELD_OPTIONAL, 0, ACCESSPERMS, &mode, err));
    /* The type's bit lets the agent tell a mode of 0 from none. */
    write->mode = mode < 0 ? 0 : S_IFREG | mode;
    TRY(input_boolean(entry, "append", &write->append, err));
    TRY(input_base64(entry, "data_base64", FIELD_REQUIRED, SIZE_MAX, data, err));
    /* SPACE's clients match this text. */
    if (data->length > MAX_PART_SIZE)
        return input_refuse(entry, "data_base64", err,
                            "file write payload is too large; it must decode to at most %ld bytes",
                            MAX_PART_SIZE);
    return 0;
}

int files_write(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};
    bool replayed;
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    AUTO_BUFFER struct buffer data = {0};
    struct file_write write = {0};
    struct place place = {0};

    TRY(idempotency_replay_or_begin(request, &idempotency, &replayed, err));
    if (replayed)
        return 0;
    TRY(read_entry(&body, &place, &write, &data, err));
    TRY(input_boolean(&body, "parents", &write.parents, err));
    TRY(files_connect(&connection, request, err));

    json_int_t length = (json_int_t)data.length;
    TRY(write_whole(&connection, &write, &data, err));
    return idempotency_reply(request, json_pack("{s:I}", "bytes_written", length), err);
}

static void batch_done(struct batch *batch)
{
    for (int i = 0; i < batch->count; i++)
        buffer_done(&batch->entries[i].data);
    free(batch->entries);
}

static int batch_read(struct request *request, struct batch *batch, struct error *err)
{
    struct input body = input_of_body(request), items, item;
    const char *user = NULL;
    bool parents = false;
    size_t size = 0;

    TRY(input_text(&body, "user", FIELD_OPTIONAL, MAX_USER_LENGTH, &user, err));
    TRY(input_boolean(&body, "parents", &parents, err));
    TRY(input_items(&body, "entries", MAX_BATCH_ENTRIES, &items, err));
    if (!items.object)
        return input_refuse(&body, "entries", err, "is required");
    batch->count = input_count(&items);
    batch->entries = xcalloc(batch->count + 1, sizeof(*batch->entries));
    for (int i = 0; i < batch->count; i++) {
        struct batch_entry *entry = &batch->entries[i];

        *entry = (struct batch_entry){.place.user = user, .write.parents = parents};
        TRY(input_object(&items, DECIMAL(i), &item, err));
        TRY(read_entry(&item, &entry->place, &entry->write, &entry->data, err));
        entry->file = (struct whole_file){&entry->write, buffer_bytes(&entry->data)};
        batch->paths_size += strlen(entry->place.path);
        size += entry->data.length;
        if (size > MAX_BATCH_SIZE)
            return input_refuse(&body, "entries", err, "must total at most %ld bytes",
                                MAX_BATCH_SIZE);
    }
    return 0;
}

static int batch_write_at_once(struct agent_connection *connection, const struct batch *batch,
                               struct error *err)
{
    AUTO_LIST struct list files = {0};
    bool ended;

    for (int i = 0; i < batch->count; i++)
        list_add(&files, &batch->entries[i].file);
    TRY(agent_connection_call(connection, MESSAGE(file_write_batch, list_array(&files)), TYPE(done),
                              err));

    int64_t written = ((const struct done *)connection->frame)->count;
    if (written == batch->count)
        return 0;
    if (written >= 0 && written < batch->count &&
        agent_connection_next(connection, TYPE(done), &ended, err) < 0)
        return fail_context(err, "entries.%ld", written);
    return agent_connection_reject_frame(connection, err);
}

static int batch_write(struct agent_connection *connection, const struct batch *batch,
                       struct error *err)
{
    if (batch->paths_size <= MAX_FRAME_PATHS_SIZE) {
        int result = batch_write_at_once(connection, batch, err);

        /* An agent from before protocol 4 takes only one file at a time. */
        if (result == 0 || connection->request->guest_errno != ENOSYS)
            return result;
        request_set_refusal(connection->request, NOT_REFUSED);
    }
    for (int i = 0; i < batch->count; i++)
        if (write_whole(connection, &batch->entries[i].write, &batch->entries[i].data, err) < 0)
            return fail_context(err, "entries.%d", i);
    return 0;
}

int files_write_batch(struct request *request, struct error *err)
{
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};
    bool replayed;
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    AUTO(batch_done) struct batch batch = {0};

    TRY(idempotency_replay_or_begin(request, &idempotency, &replayed, err));
    if (replayed)
        return 0;
    TRY(batch_read(request, &batch, err));
    TRY(files_connect(&connection, request, err));
    TRY(batch_write(&connection, &batch, err));
    return idempotency_reply(request, json_pack("{s:i}", "files_written", batch.count), err);
}
