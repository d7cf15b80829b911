#include "services/api/guest/transfer.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "services/api/guest/agent_connection.h"
#include "services/api/guest/guest_path.h"
#include "services/api/http/idempotency.h"

#define MAX_PART_SIZE MIB(16)
#define MAX_BATCH_ENTRIES 256
#define MAX_BATCH_SIZE MIB(3)

int transfer_send_file(struct agent_connection *link, const struct file_read *read,
                       struct error *err)
{
    struct http *http = link->request->http;
    int64_t room = read->length ?: INT64_MAX;
    int more;

    TRY(agent_connection_call(link, MESSAGE_OF(file_read, read), TYPE(done), err));
    http_set_header(http, "Content-Security-Policy", "sandbox");
    http_begin(http, 200, "application/octet-stream", UNKNOWN_LENGTH);
    while ((more = link_next(link, TYPE(chunk), err)) > 0) {
        const struct chunk *chunk = link->frame;

        if (chunk->data.length == 0 || (room -= (int64_t)chunk->data.length) < 0)
            return agent_connection_reject_frame(link, err);
        TRY(http_write(http, chunk->data.data, chunk->data.length, err));
    }
    TRY(more);
    http_end(http);
    return 0;
}

int transfer_read(struct agent_connection *link, const struct file_read *read, struct buffer *data,
                  struct error *err)
{
    int more;

    TRY(agent_connection_call(link, MESSAGE_OF(file_read, read), TYPE(done), err));
    while ((more = link_next(link, TYPE(chunk), err)) > 0) {
        const struct chunk *chunk = link->frame;

        buffer_append(data, chunk->data.data, chunk->data.length);
        if (chunk->data.length == 0 || (int64_t)data->length > read->length)
            return agent_connection_reject_frame(link, err);
    }
    return more;
}

static int send_file(struct request *request, const struct file_read *read, struct error *err)
{
    AUTO_AGENT_CONNECTION struct agent_connection link = {0};

    return agent_connection_open_path(&link, request, err) ?: transfer_send_file(&link, read, err);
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
    TRY(input_integer(&body, "offset", MAY, 0, INT64_MAX - MAX_PART_SIZE, &read.offset, err));
    TRY(input_integer(&body, "length", MUST, 1, MAX_PART_SIZE, &read.length, err));
    return send_file(request, &read, err);
}

int transfer_write(struct agent_connection *link, struct bytes data, struct error *err)
{
    for (size_t sent = 0; sent < data.length; sent += CHUNK_SIZE)
        TRY(agent_connection_send(
            link,
            MESSAGE(chunk, {(const char *)data.data + sent, MIN(data.length - sent, CHUNK_SIZE)}),
            err));
    return 0;
}

int transfer_begin_write(struct agent_connection *link, const struct file_write *write,
                         struct error *err)
{
    TRY(agent_connection_call(link, MESSAGE_OF(file_write, write), TYPE(done), err));
    link->idle = false;
    return 0;
}

static int write_whole(struct agent_connection *link, const struct file_write *write,
                       struct buffer *data, struct error *err)
{
    TRY(transfer_begin_write(link, write, err));
    TRY(transfer_write(link, buffer_bytes(data), err));
    return agent_connection_call(link, MESSAGE(done), TYPE(done), err);
}

int files_upload(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    AUTO_AGENT_CONNECTION struct agent_connection link = {0};
    AUTO_BUFFER struct buffer data = {0};
    struct place place = {0};
    struct file_write write = {&place, .parents = true};
    json_int_t written = 0;
    int more;

    TRY(guest_path_read(&query, "path", &place, err));
    TRY(input_integer(&query, "mode", MAY, 0, ACCESSPERMS, &write.mode, err));
    TRY(agent_connection_open_path(&link, request, err));
    TRY(transfer_begin_write(&link, &write, err));
    while ((more = http_read(request->http, &data, err)) > 0) {
        written += (json_int_t)data.length;
        TRY(transfer_write(&link, buffer_bytes(&data), err));
        buffer_consume(&data, data.length);
    }
    TRY(more);
    TRY(agent_connection_call(&link, MESSAGE(done), TYPE(done), err));
    return reply_json(request, 200, json_pack("{s:I}", "bytes_written", written));
}

/* One file of a write or a batch. */
static int read_entry(const struct input *entry, struct place *place, struct file_write *write,
                      struct buffer *data, struct error *err)
{
    write->place = place;
    TRY(guest_path_read(entry, "path", place, err));
    TRY(input_boolean(entry, "append", &write->append, err));
    return input_base64(entry, "data_base64", MUST, MAX_PART_SIZE, data, err);
}

int files_write(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_IDEMPOTENCY struct idempotency claim = {0};
    AUTO_AGENT_CONNECTION struct agent_connection link = {0};
    AUTO_BUFFER struct buffer data = {0};
    struct file_write write = {0};
    struct place place = {0};

    int answered = claim_once(request, &claim, err);
    if (answered)
        return answered;
    TRY(read_entry(&body, &place, &write, &data, err));
    TRY(input_boolean(&body, "parents", &write.parents, err));
    TRY(agent_connection_open_path(&link, request, err));

    json_int_t length = (json_int_t)data.length;
    TRY(write_whole(&link, &write, &data, err));
    return idempotency_reply(request, json_pack("{s:I}", "bytes_written", length), err);
}

/* Without a link this only checks the batch, so that a bad entry stops it before any is written. */
static int walk_batch(struct request *request, struct agent_connection *link, struct error *err)
{
    struct input body = input_of_body(request), entries, entry;
    const char *user = NULL;
    bool parents = false;
    size_t size = 0;
    int count;

    TRY(input_text(&body, "user", MAY, MAX_USER_LENGTH, &user, err));
    TRY(input_boolean(&body, "parents", &parents, err));
    TRY(count = input_array(&body, "entries", MAX_BATCH_ENTRIES, &entries, err));
    if (!entries.object)
        return input_refuse(&body, "entries", err, "is required");
    for (int i = 0; i < count; i++) {
        AUTO_BUFFER struct buffer data = {0};
        struct file_write write = {.parents = parents};
        struct place place = {.user = user};

        TRY(input_object(&entries, DECIMAL(i), &entry, err));
        TRY(read_entry(&entry, &place, &write, &data, err));
        if ((size += data.length) > MAX_BATCH_SIZE)
            return input_refuse(&body, "entries", err, "must hold at most %ld bytes in all",
                                MAX_BATCH_SIZE);
        if (link && write_whole(link, &write, &data, err) < 0)
            return fail_context(err, "entries.%d", i);
    }
    return count;
}

int files_write_batch(struct request *request, struct error *err)
{
    AUTO_IDEMPOTENCY struct idempotency claim = {0};
    AUTO_AGENT_CONNECTION struct agent_connection link = {0};
    int count;

    int answered = claim_once(request, &claim, err);
    if (answered)
        return answered;
    TRY(walk_batch(request, NULL, err));
    TRY(agent_connection_open_path(&link, request, err));
    TRY(count = walk_batch(request, &link, err));
    return idempotency_reply(request, json_pack("{s:i}", "files_written", count), err);
}
