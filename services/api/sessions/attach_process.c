#include "services/api/sessions/attach_process.h"

#include "lib/digest.h"
#include "lib/map.h"
#include "schemas/guest.h"
#include "services/api/guest/process_output.h"
#include "services/api/http/input.h"
#include "services/api/http/sse.h"
#include "services/api/sessions/process_input.h"

/* The WebSocket attachments in this API process, by session id. A session may have only one. */
static struct map websocket_attachments;

/* The JSON is written directly, because all output passes here and base64 needs no escaping. */
static int send_output(struct channel *channel, const struct process_reader *reader,
                       struct error *err)
{
    const struct process_output *output = reader->connection.frame;
    const char *type = output->stream == OUTPUT_STDERR ? "stderr" : "stdout";
    AUTO_BUFFER struct buffer frame = {0};

    buffer_printf(&frame, "{\"type\":\"%s\",\"seq\":%ld,", type, output->seq);
    if (channel->socket)
        buffer_printf(&frame, "\"id\":%ld,", reader->after);
    buffer_printf(&frame, "\"data_base64\":\"");
    base64_encode(&frame, output->data);
    buffer_printf(&frame, "\"}");
    return channel_send_text(channel, type, reader->after, buffer_bytes(&frame), err);
}

static int send_started(struct channel *channel, const struct process_reader *reader,
                        struct error *err)
{
    json_t *frame = json_pack("{s:s,s:s,s:I}", "type", "process_started", "process_id",
                              reader->process_id, "pid", (json_int_t)reader->pid);

    return channel_send(channel, NO_EVENT_ID, frame, err);
}

static int send_gap(struct channel *channel, const struct process_reader *reader, struct error *err)
{
    json_t *frame =
        json_pack("{s:s,s:s}", "type", "resync_required", "reason", gap_reason_of(reader));

    return channel_send(channel, reader->after, frame, err);
}

static int send_exit(struct channel *channel, const struct process_reader *reader, bool truncated,
                     struct error *err)
{
    const struct process_exited *end = reader->connection.frame;
    json_t *frame = json_pack("{s:s,s:s,s:I,s:s,s:b}", "type", "process_exited", "process_id",
                              reader->process_id, "exit_code", (json_int_t)end->exit_code, "status",
                              exit_status_of(end), "output_truncated", truncated);

    exit_reason_add(frame, end);
    return channel_send(channel, NO_EVENT_ID, frame, err);
}

/* Returns when the process exits, or when the cursor has reached `last`. */
static int relay_output(struct channel *channel, struct process_reader *reader, int64_t last,
                        struct error *err)
{
    bool truncated = false;

    while (reader->after < last) {
        int result = process_reader_next(reader, deadline_in(SSE_KEEPALIVE_INTERVAL), err);
        const void *frame = reader->connection.frame;

        if (result == -ETIMEDOUT) {
            TRY(channel_keep_alive(channel, err));
        } else if (result < 0) {
            return result;
        } else if (RECORD_AS(process_output, frame)) {
            TRY(send_output(channel, reader, err));
        } else if (RECORD_AS(process_started, frame)) {
            TRY(send_started(channel, reader, err));
        } else if (RECORD_AS(process_gap, frame)) {
            truncated |= !reader->rewound;
            TRY(send_gap(channel, reader, err));
        } else if (RECORD_AS(process_exited, frame)) {
            return send_exit(channel, reader, truncated, err);
        }
    }
    return 0;
}

static int stream_output(struct attachment *attachment, struct error *err)
{
    struct channel *channel = attachment->channel;
    const struct session *session = attachment->session;
    struct id process_id = id_with_prefix("proc_", session->id.text);
    AUTO_PROCESS_READER struct process_reader reader = {channel->request, &attachment->target,
                                                        process_id.text};
    struct process_start start;

    TRY(sse_last_id(channel->request, &reader.after, err));
    reader.has_timeline = session->has_timeline;
    reader.timeline = session->timeline;
    if (session->request) {
        start = *(const struct process_start *)session->request;
        start.keep_input_open |= session->takes_input && channel->wants_socket;
        if (start.columns && !channel->wants_socket)
            return refuse_field(channel->request, err, "pty",
                                "a terminal cannot be read as events; attach by WebSocket");
        reader.start = &start;
        reader.after = 0;
    }
    TRY(process_reader_attach(&reader, err));
    TRY(attachment_begin(attachment, err));
    if (reader.pid)
        TRY(send_started(channel, &reader, err));

    AUTO_STOP struct fiber *input_fiber =
        channel->socket ? fiber_start(process_input_serve, attachment) : NULL;
    TRY(relay_output(channel, &reader, INT64_MAX, err));
    return session_mark_closed(session, err);
}

/*
 * Cancels an attachment whose client has stopped answering pings, and returns whether it did. A
 * client that lost its network can then reconnect without waiting for TCP to time out.
 */
static bool evict_if_stale(struct attachment *previous)
{
    struct channel *channel = previous->channel;

    if (!channel->socket ||
        now_ms() < websocket_last_received_at(channel->socket) + 2 * SSE_KEEPALIVE_INTERVAL)
        return false;
    channel->closing_reason = "idle_timeout";
    fiber_cancel(previous->fiber);
    return true;
}

int attach_process(struct attachment *attachment, struct error *err)
{
    struct channel *channel = attachment->channel;
    const char *id = attachment->session->id.text;
    struct attachment *previous = map_get(&websocket_attachments, id);

    if (!channel->wants_socket)
        return stream_output(attachment, err);
    if (previous && !evict_if_stale(previous)) {
        channel->error_code = "session_already_attached";
        return refuse(channel->request, err, IN_USE, "the session has a WebSocket already");
    }
    map_put(&websocket_attachments, id, attachment);

    int result = stream_output(attachment, err);
    if (map_get(&websocket_attachments, id) == attachment)
        map_remove(&websocket_attachments, id);
    return result;
}

static int read_without_session(struct channel *channel, struct error *err)
{
    struct request *request = channel->request;
    struct input query = input_of_query(request);
    AUTO_TARGET struct target target = {USE_ACCESS};
    AUTO_PROCESS_READER struct process_reader reader = {request, &target,
                                                        request_parameter(request, "process_id")};
    bool follow = true;

    TRY(target_find(request, request_parameter(request, "sandbox_id"), &target, err));
    TRY(input_boolean(&query, "follow", &follow, err));
    TRY(sse_last_id(request, &reader.after, err));
    TRY(process_reader_attach(&reader, err));
    if (!follow && reader.newest < 0)
        return refuse(
            request, err, FAILED_PRECONDITION,
            "the sandbox booted with an older release, so its output can only be followed");
    TRY(channel_open(channel, err));
    if (reader.pid)
        TRY(send_started(channel, &reader, err));
    return relay_output(channel, &reader, follow || !reader.pid ? INT64_MAX : reader.newest, err);
}

int process_read_output(struct request *request, struct error *err)
{
    AUTO_CHANNEL struct channel channel = {request};

    return channel_finish(&channel, read_without_session(&channel, err), err);
}
