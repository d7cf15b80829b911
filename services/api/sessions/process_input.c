#include "services/api/sessions/process_input.h"

#include "services/api/guest/agent_connection.h"
#include "services/api/http/input.h"
#include "services/api/http/sse.h"
#include "services/api/sessions/attachment.h"

#define MAX_BACKLOG_SIZE ((size_t)KIB(256))
#define INPUT_FLUSH_TIMEOUT SECONDS(2)

/* Input frames that the program has not read yet. */
struct backlog {
    struct attachment *attachment;
    json_t *frames;
    size_t size;
    struct condition changed;
};

/* A frame that is being handled. */
struct client_frame {
    struct attachment *attachment;
    const char *process_id;
    struct input fields;
};

static int call_agent(const struct client_frame *client_frame, struct message message,
                      struct error *err)
{
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    AUTO_TARGET struct target target = {USE_COMMAND};

    /* Look the sandbox up each time, because that counts as activity and wakes it. */
    TRY(target_find(client_frame->fields.request,
                    client_frame->attachment->session->sandbox_id.text, &target, err));
    TRY(agent_connection_open(&connection, client_frame->fields.request, &target, err));
    TRY(agent_connection_send(&connection, message, err));
    return agent_connection_wait_done(&connection, err);
}

static int send_input(const struct client_frame *client_frame, struct error *err)
{
    AUTO_BUFFER struct buffer data = {0};

    TRY(input_base64(&client_frame->fields, "data_base64", FIELD_REQUIRED, SIZE_MAX, &data, err));
    return call_agent(client_frame,
                      MESSAGE(process_input, client_frame->process_id, buffer_bytes(&data)), err);
}

static int close_input(const struct client_frame *client_frame, struct error *err)
{
    return call_agent(client_frame, MESSAGE(process_input, client_frame->process_id, .close = true),
                      err);
}

static int send_signal(const struct client_frame *client_frame, struct error *err)
{
    int64_t number;

    TRY(input_integer(&client_frame->fields, "signal", FIELD_REQUIRED, 1, MAX_SIGNAL_NUMBER,
                      &number, err));
    return call_agent(client_frame, MESSAGE(process_signal, client_frame->process_id, number), err);
}

static int resize(const struct client_frame *client_frame, struct error *err)
{
    int64_t columns, rows;

    TRY(input_integer(&client_frame->fields, "cols", FIELD_REQUIRED, 1, UINT16_MAX, &columns, err));
    TRY(input_integer(&client_frame->fields, "rows", FIELD_REQUIRED, 1, UINT16_MAX, &rows, err));
    return call_agent(client_frame,
                      MESSAGE(process_resize, client_frame->process_id, columns, rows), err);
}

static const struct {
    const char *type;
    int (*handle)(const struct client_frame *client_frame, struct error *err);
    const char *acknowledgement, *error_code;
} frame_handlers[] = {
    {"input", send_input, "input_accepted"},     {"close_stdin", close_input, "control_accepted"},
    {"signal", send_signal, "control_accepted"}, {"resize", resize, NULL, "invalid_resize"},
    {"heartbeat", NULL, "control_accepted"},     {"attach"},
};

static int acknowledge(struct channel *channel, const char *type, const json_t *frame,
                       struct error *err)
{
    json_int_t seq = json_get_integer(frame, "seq");

    if (!type)
        return 0;
    return channel_send(channel, NO_EVENT_ID, json_pack("{s:s,s:I}", "type", type, "seq", seq),
                        err);
}

/*
 * An invalid frame gets an error frame, and the session continues. Fails only if that reply cannot
 * be sent.
 */
static int handle_frame(struct attachment *attachment, json_t *frame, struct error *err)
{
    const char *type = json_get_text(frame, "type");
    struct id process_id = id_with_prefix("proc_", attachment->session->id.text);
    json_auto_t *details = json_array();
    /* Use a copy of the request, so that refusing this frame does not refuse the whole stream. */
    struct request request = *attachment->channel->request;
    struct client_frame client_frame = {attachment, process_id.text, {&request, frame}};

    request.details = details;
    for (size_t i = 0; i < COUNT(frame_handlers); i++) {
        if (!text_equal(frame_handlers[i].type, type))
            continue;
        if (!frame_handlers[i].handle || frame_handlers[i].handle(&client_frame, err) == 0)
            return acknowledge(attachment->channel, frame_handlers[i].acknowledgement, frame, err);

        const struct refusal_info *refusal = &refusal_table[request.refusal];
        if (err->code == ECANCELED)
            return failed(err);
        return channel_send_error(attachment->channel,
                                  frame_handlers[i].error_code ?: refusal->code, err->message,
                                  refusal->retryable, err);
    }
    return channel_send_error(attachment->channel, "invalid_request",
                              "there is no such type of frame", false, err);
}

static void forward_input(void *argument)
{
    struct backlog *backlog = argument;
    struct error err;

    do {
        while (json_array_size(backlog->frames) > 0) {
            json_t *frame = json_array_get(backlog->frames, 0);

            if (handle_frame(backlog->attachment, frame, &err) == -ECANCELED)
                return;
            backlog->size -= json_footprint(frame);
            request_release_memory(backlog->attachment->channel->request,
                                   2 * json_footprint(frame));
            json_array_remove(backlog->frames, 0);
            condition_broadcast(&backlog->changed);
        }
    } while (condition_wait(&backlog->changed, NO_DEADLINE) == 0);
}

/* Waits until the backlog is at most `size` bytes. */
static int wait_for_backlog(struct backlog *backlog, size_t size, int64_t deadline)
{
    while (backlog->size > size)
        TRY(condition_wait(&backlog->changed, deadline));
    return 0;
}

static int receive_frames(struct backlog *backlog, struct error *err)
{
    AUTO_STOP struct fiber *forwarder = fiber_start(forward_input, backlog);
    json_auto_t *frame = NULL;

    for (;;) {
        TRY(channel_receive(backlog->attachment->channel, &frame, err));

        const char *type = json_get_text(frame, "type");
        bool is_input = text_equal(type, "input") || text_equal(type, "close_stdin");
        /* Other frames wait for earlier input, but overtake it if the program is not reading. */
        if (wait_for_backlog(backlog, is_input ? MAX_BACKLOG_SIZE : 0,
                             is_input ? NO_DEADLINE : deadline_in(INPUT_FLUSH_TIMEOUT)) ==
            -ECANCELED)
            return -ECANCELED;
        if (!frame || text_equal(type, "close"))
            return 0;
        if (!is_input) {
            TRY(handle_frame(backlog->attachment, frame, err));
            continue;
        }
        /* Reserve memory for the frame and for its decoded data. */
        TRY(request_reserve(backlog->attachment->channel->request, MEMORY,
                            2 * json_footprint(frame), err));
        backlog->size += json_footprint(frame);
        json_array_append(backlog->frames, frame);
        condition_broadcast(&backlog->changed);
    }
}

void process_input_serve(void *argument)
{
    struct attachment *attachment = argument;
    json_auto_t *frames = json_array();
    struct error err;

    int result = receive_frames(&(struct backlog){attachment, frames}, &err);
    if (result == -EUSERS) {
        struct error send_error;
        int sent = channel_send_error(attachment->channel, refusal_table[RATE_LIMITED].code,
                                      err.message, true, &send_error);

        if (sent < 0)
            result = sent;
    }
    if (result == -ECANCELED)
        return;
    attachment->channel->closing_reason = result == -EUSERS ? "error" : "client_closed";
    fiber_cancel(attachment->fiber);
}
