/* A process or terminal session's frames. The first attach starts the process. */
#include "lib/digest.h"
#include "lib/map.h"
#include "schemas/guest.h"
#include "services/api/guest/process_output.h"
#include "services/api/http/sse.h"
#include "services/api/sessions/attach.h"
#include "services/api/sessions/process_input.h"

/* The sessions that have a WebSocket on this API service, since each may have one writer. */
static struct map writers;

/* Written by hand: base64 needs no escaping, and this is where all the bytes pass. */
static int send_output(struct channel *channel, const struct process_reader *follower,
                       struct error *err)
{
    const struct process_output *output = follower->link.frame;
    const char *type = output->stream == OUTPUT_STDERR ? "stderr" : "stdout";
    AUTO_BUFFER struct buffer frame = {0};

    buffer_printf(&frame, "{\"type\":\"%s\",\"seq\":%ld,", type, output->seq);
    if (channel->socket)
        buffer_printf(&frame, "\"id\":%ld,", follower->after);
    buffer_printf(&frame, "\"data_base64\":\"");
    base64_encode(&frame, output->data);
    buffer_printf(&frame, "\"}");
    return channel_send_text(channel, type, follower->after, buffer_bytes(&frame), err);
}

static int send_started(struct channel *channel, const struct process_reader *follower,
                        struct error *err)
{
    json_t *frame = json_pack("{s:s,s:s,s:I}", "type", "process_started", "process_id",
                              follower->process_id, "pid", (json_int_t)follower->pid);

    return channel_send(channel, NO_EVENT_ID, frame, err);
}

static int send_gap(struct channel *channel, const struct process_reader *follower,
                    struct error *err)
{
    json_t *frame =
        json_pack("{s:s,s:s}", "type", "resync_required", "reason", gap_reason_of(follower));

    return channel_send(channel, follower->after, frame, err);
}

static int send_exit(struct channel *channel, const struct process_reader *follower, bool truncated,
                     struct error *err)
{
    const struct process_exited *end = follower->link.frame;
    json_t *frame = json_pack("{s:s,s:s,s:I,s:s,s:b}", "type", "process_exited", "process_id",
                              follower->process_id, "exit_code", (json_int_t)end->exit_code,
                              "status", exit_status_of(end), "output_truncated", truncated);

    exit_reason_add(frame, end);
    return channel_send(channel, NO_EVENT_ID, frame, err);
}

static int relay_to_exit(struct channel *channel, struct process_reader *follower,
                         struct error *err)
{
    bool truncated = false;

    for (;;) {
        int result = process_reader_next(follower, deadline_in(SSE_KEEPALIVE_INTERVAL), err);
        const void *frame = follower->link.frame;

        if (result == -ETIMEDOUT) {
            TRY(channel_keep_alive(channel, err));
        } else if (result < 0) {
            return result;
        } else if (RECORD_AS(process_output, frame)) {
            TRY(send_output(channel, follower, err));
        } else if (RECORD_AS(process_started, frame)) {
            TRY(send_started(channel, follower, err));
        } else if (RECORD_AS(process_gap, frame)) {
            truncated |= !follower->rewound;
            TRY(send_gap(channel, follower, err));
        } else if (RECORD_AS(process_exited, frame)) {
            return send_exit(channel, follower, truncated, err);
        }
    }
}

static int follow(struct attachment *attachment, struct error *err)
{
    struct channel *channel = attachment->channel;
    const struct session *session = attachment->session;
    struct id process_id = id_with_prefix("proc_", session->id.text);
    AUTO_PROCESS_READER struct process_reader follower = {channel->request, &attachment->target,
                                                          process_id.text};
    struct process_start start;

    TRY(sse_last_id(channel->request, &follower.after, err));
    follower.has_timeline = session->has_timeline;
    follower.timeline = session->timeline;
    if (session->request) {
        start = *(const struct process_start *)session->request;
        start.keep_input_open |= session->takes_input && channel->wants_socket;
        if (start.columns && !channel->wants_socket)
            return refuse_field(channel->request, err, "pty",
                                "a terminal cannot be read as events; attach by WebSocket");
        follower.start = &start;
        follower.after = 0;
    }
    TRY(process_reader_attach(&follower, err));
    TRY(attachment_begin(attachment, err));
    if (follower.pid)
        TRY(send_started(channel, &follower, err));

    AUTO_STOP struct fiber *controls =
        channel->socket ? fiber_start(process_input_serve, attachment) : NULL;
    TRY(relay_to_exit(channel, &follower, err));
    return session_mark_closed(session, err) < 0 ? failed(err) : 0;
}

/* A writer whose network has dropped must not keep its successor out until TCP gives up. */
static bool gives_way(struct attachment *writer)
{
    struct channel *channel = writer->channel;

    if (!channel->socket ||
        now_ms() < websocket_last_received_at(channel->socket) + 2 * SSE_KEEPALIVE_INTERVAL)
        return false;
    channel->closing_reason = "idle_timeout";
    fiber_cancel(writer->fiber);
    return true;
}

int attach_process(struct attachment *attachment, struct error *err)
{
    struct channel *channel = attachment->channel;
    const char *id = attachment->session->id.text;
    struct attachment *writer = map_get(&writers, id);

    if (!channel->wants_socket)
        return follow(attachment, err);
    if (writer && !gives_way(writer)) {
        channel->error_code = "session_already_attached";
        return refuse(channel->request, err, IN_USE, "the session has a WebSocket already");
    }
    map_put(&writers, id, attachment);

    int result = follow(attachment, err);
    if (map_get(&writers, id) == attachment)
        map_remove(&writers, id);
    return result;
}
