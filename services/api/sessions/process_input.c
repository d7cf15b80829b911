#include "services/api/sessions/process_input.h"

#include "services/api/guest/agent_connection.h"
#include "services/api/http/input.h"
#include "services/api/http/sse.h"
#include "services/api/sessions/attach.h"

#define MAX_BACKLOG_SIZE ((size_t)KIB(256))
#define OVERTAKE_MS SECONDS(2)

/* Input that the program has yet to take. */
struct backlog {
    struct attachment *attachment;
    json_t *frames;
    size_t size;
    struct condition changed;
};

struct control {
    struct attachment *attachment;
    const char *process_id;
    struct input frame;
};

static int ask(const struct control *control, struct message message, struct error *err)
{
    AUTO_AGENT_CONNECTION struct agent_connection link = {0};
    AUTO_TARGET struct target target = {USE_COMMAND};

    /* Looked up each time, since that is what counts as activity and wakes a sandbox. */
    TRY(target_find(control->frame.request, control->attachment->session->sandbox_id.text, &target,
                    err));
    TRY(agent_connection_open(&link, control->frame.request, &target, err));
    TRY(agent_connection_send(&link, message, err));
    return agent_connection_wait_done(&link, err);
}

static int give_input(const struct control *control, struct error *err)
{
    AUTO_BUFFER struct buffer data = {0};

    TRY(input_base64(&control->frame, "data_base64", MUST, SIZE_MAX, &data, err));
    return ask(control, MESSAGE(process_input, control->process_id, buffer_bytes(&data)), err);
}

static int close_input(const struct control *control, struct error *err)
{
    return ask(control, MESSAGE(process_input, control->process_id, .close = true), err);
}

static int send_signal(const struct control *control, struct error *err)
{
    int64_t number;

    TRY(input_integer(&control->frame, "signal", MUST, 1, MAX_SIGNAL_NUMBER, &number, err));
    return ask(control, MESSAGE(process_signal, control->process_id, number), err);
}

static int resize(const struct control *control, struct error *err)
{
    int64_t columns, rows;

    TRY(input_integer(&control->frame, "cols", MUST, 1, UINT16_MAX, &columns, err));
    TRY(input_integer(&control->frame, "rows", MUST, 1, UINT16_MAX, &rows, err));
    return ask(control, MESSAGE(process_resize, control->process_id, columns, rows), err);
}

static const struct {
    const char *type;
    int (*act)(const struct control *control, struct error *err);
    const char *acceptance, *error_code;
} actions[] = {
    {"input", give_input, "input_accepted"},     {"close_stdin", close_input, "control_accepted"},
    {"signal", send_signal, "control_accepted"}, {"resize", resize, NULL, "invalid_resize"},
    {"heartbeat", NULL, "control_accepted"},     {"attach"},
};

static int acknowledge(struct channel *channel, const char *type, const json_t *frame,
                       struct error *err)
{
    json_int_t seq = json_get_integer(frame, "seq");

    return type ? channel_send(channel, NO_EVENT_ID,
                               json_pack("{s:s,s:I}", "type", type, "seq", seq), err)
                : 0;
}

/* A frame that is refused ends nothing. Fails only if the client cannot be told. */
static int serve_frame(struct attachment *attachment, json_t *frame, struct error *err)
{
    const char *type = json_get_text(frame, "type");
    struct id process_id = id_with_prefix("proc_", attachment->session->id.text);
    json_auto_t *details = json_array();
    /* A request of its own, so that its refusals are not taken for the stream's. */
    struct request request = *attachment->channel->request;
    struct control control = {attachment, process_id.text, {&request, frame}};

    request.details = details;
    for (size_t i = 0; i < COUNT(actions); i++) {
        if (!text_equal(actions[i].type, type))
            continue;
        if (!actions[i].act || actions[i].act(&control, err) == 0)
            return acknowledge(attachment->channel, actions[i].acceptance, frame, err);

        const struct refusal_info *refusal = &refusal_table[request.refusal];
        if (err->code == ECANCELED)
            return failed(err);
        return channel_send_error(attachment->channel, actions[i].error_code ?: refusal->code,
                                  err->message, refusal->retryable, err);
    }
    return channel_send_error(attachment->channel, "invalid_request",
                              "there is no such type of frame", false, err);
}

static void feed(void *argument)
{
    struct backlog *backlog = argument;
    struct error err;

    do {
        while (json_array_size(backlog->frames) > 0) {
            json_t *frame = json_array_get(backlog->frames, 0);

            if (serve_frame(backlog->attachment, frame, &err) == -ECANCELED)
                return;
            backlog->size -= json_footprint(frame);
            request_release_memory(backlog->attachment->channel->request,
                                   2 * json_footprint(frame));
            json_array_remove(backlog->frames, 0);
            condition_broadcast(&backlog->changed);
        }
    } while (condition_wait(&backlog->changed, NO_DEADLINE) == 0);
}

static int await_room(struct backlog *backlog, size_t size, int64_t deadline)
{
    while (backlog->size > size)
        TRY(condition_wait(&backlog->changed, deadline));
    return 0;
}

static int serve_frames(struct backlog *backlog, struct error *err)
{
    AUTO_STOP struct fiber *feeder = fiber_start(feed, backlog);
    json_auto_t *frame = NULL;

    for (;;) {
        TRY(channel_receive(backlog->attachment->channel, &frame, err));

        const char *type = json_get_text(frame, "type");
        bool is_input = text_equal(type, "input") || text_equal(type, "close_stdin");
        /* Other frames keep their place behind input, unless the program is not reading that. */
        if (await_room(backlog, is_input ? MAX_BACKLOG_SIZE : 0,
                       is_input ? NO_DEADLINE : deadline_in(OVERTAKE_MS)) == -ECANCELED)
            return -ECANCELED;
        if (!frame || text_equal(type, "close"))
            return 0;
        if (!is_input) {
            TRY(serve_frame(backlog->attachment, frame, err));
            continue;
        }
        /* As it is, and decoded. */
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

    int result = serve_frames(&(struct backlog){attachment, frames}, &err);
    if (result == -EUSERS) {
        struct error unsent;

        result = channel_send_error(attachment->channel, refusal_table[RATE_LIMITED].code,
                                    err.message, true, &unsent)
                     ?: result;
    }
    if (result == -ECANCELED)
        return;
    attachment->channel->closing_reason = result == -EUSERS ? "error" : "client_closed";
    fiber_cancel(attachment->fiber);
}
