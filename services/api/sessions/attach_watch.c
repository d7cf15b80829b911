#include "services/api/sessions/attach_watch.h"

#include "services/api/guest/agent_connection.h"
#include "services/api/http/sse.h"
#include "services/api/sessions/process_input.h"

#define RECONNECT_TIMEOUT SECONDS(30)
#define RECONNECT_INTERVAL_MS 100

static int start_watch(struct attachment *attachment, struct agent_connection *connection,
                       struct error *err)
{
    TRY(agent_connection_open(connection, attachment->channel->request, &attachment->target, err));
    TRY(agent_connection_call(connection, MESSAGE_OF(file_watch, attachment->session->request),
                              TYPE(done), err));
    connection->idle = false;
    return 0;
}

static int restart_watch(struct attachment *attachment, struct agent_connection *connection,
                         struct error *err)
{
    int64_t deadline = deadline_in(RECONNECT_TIMEOUT);
    int result;

    do {
        if (fiber_sleep(RECONNECT_INTERVAL_MS) < 0)
            return fail(err, ECANCELED, "the client disconnected");
        result = target_find_again(attachment->channel->request, &attachment->target, err);
        if (result == 0)
            result = start_watch(attachment, connection, err);
    } while (result == -ENOLINK && now_ms() < deadline);
    return result;
}

static int send_restart(struct channel *channel, struct error *err)
{
    return channel_send(
        channel, NO_EVENT_ID,
        json_pack("{s:s,s:s}", "type", "resync_required", "reason", "file_watch_restarted"), err);
}

int attach_file_watch(struct attachment *attachment, struct error *err)
{
    struct channel *channel = attachment->channel;
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    TRY(start_watch(attachment, &connection, err));
    TRY(attachment_begin(attachment, err));

    AUTO_STOP struct fiber *input_fiber =
        channel->socket ? fiber_start(process_input_serve, attachment) : NULL;
    for (json_int_t seq = 0;;) {
        int result =
            agent_connection_receive(&connection, deadline_in(SSE_KEEPALIVE_INTERVAL), err);
        const struct file_changed *change = RECORD_AS(file_changed, connection.frame);

        if (result == -ETIMEDOUT) {
            TRY(channel_keep_alive(channel, err));
        } else if (result == -ENOLINK) {
            TRY(restart_watch(attachment, &connection, err));
            TRY(send_restart(channel, err));
        } else if (result < 0) {
            return result;
        } else if (!change) {
            return agent_connection_reject_frame(&connection, err);
        } else if (text_equal(change->kind, "lost")) {
            TRY(send_restart(channel, err));
        } else {
            TRY(channel_send(channel, NO_EVENT_ID,
                             json_pack("{s:s,s:I,s:o,s:s}", "type", "file_event", "seq", ++seq,
                                       "path", json_text(change->path), "kind", change->kind),
                             err));
        }
    }
}
