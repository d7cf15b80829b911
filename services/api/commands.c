#include "services/api/commands.h"

#include "lib/clock.h"
#include "lib/digest.h"
#include "schemas/guest.h"
#include "services/api/follow.h"
#include "services/api/idempotency.h"
#include "services/api/invocation.h"
#include "services/api/session.h"
#include "services/api/sse.h"

/* Takes `frame`, whose `type` names the event. */
static int send_frame(struct request *request, int64_t id, json_t *frame, struct error *err)
{
    json_auto_t *owned = frame;

    return sse_send(request, json_get_text(frame, "type"), id, json_incref(frame), err);
}

/* Written by hand: base64 needs no escaping, and this is where all the bytes pass. */
static int send_output(const struct follower *follower, struct error *err)
{
    const struct process_output *output = follower->link.frame;
    const char *type = output->stream == OUTPUT_STDERR ? "stderr" : "stdout";
    AUTO_BUFFER struct buffer data = {0};

    buffer_printf(&data, "{\"type\":\"%s\",\"seq\":%ld,\"data_base64\":\"", type, output->seq);
    base64_encode(&data, output->data);
    buffer_printf(&data, "\"}");
    return sse_send_text(follower->request, type, follower->after, buffer_bytes(&data), err);
}

static int send_started(const struct follower *follower, struct error *err)
{
    return send_frame(follower->request, NO_EVENT_ID,
                      json_pack("{s:s,s:s,s:I}", "type", "process_started", "process_id",
                                follower->process_id, "pid", (json_int_t)follower->pid),
                      err);
}

static int send_exit(const struct follower *follower, bool truncated, struct error *err)
{
    const struct process_exited *end = follower->link.frame;
    json_t *frame = json_pack("{s:s,s:s,s:I,s:s,s:b}", "type", "process_exited", "process_id",
                              follower->process_id, "exit_code", (json_int_t)end->exit_code,
                              "status", exit_status_of(end), "output_truncated", truncated);

    exit_reason_add(frame, end);
    return send_frame(follower->request, NO_EVENT_ID, frame, err);
}

static int relay_to_exit(struct follower *follower, struct error *err)
{
    struct request *request = follower->request;
    bool truncated = false;

    for (;;) {
        int result = follower_next(follower, deadline_in(SSE_QUIET_MS), err);
        const void *frame = follower->link.frame;

        if (result == -ETIMEDOUT) {
            TRY(sse_keep_alive(request, err));
        } else if (result < 0) {
            return result;
        } else if (RECORD_AS(process_output, frame)) {
            TRY(send_output(follower, err));
        } else if (RECORD_AS(process_started, frame)) {
            TRY(send_started(follower, err));
        } else if (RECORD_AS(process_gap, frame)) {
            truncated |= !follower->rewound;
            TRY(send_frame(
                request, follower->after,
                json_pack("{s:s,s:s}", "type", "resync_required", "reason", gap_reason_of(follower)),
                err));
        } else {
            return send_exit(follower, truncated, err);
        }
    }
}

/* `command`, which may be NULL, leads the stream. */
static int stream(struct request *request, const struct session *session, struct target *target,
                  json_t *command, struct error *err)
{
    AUTO_FOLLOWER struct follower follower = {request, target, session->id.text, session->request};

    if (follower.start && follower.start->columns)
        return refuse_field(
            request, err, "pty",
            "a command with a terminal cannot be read as events; attach by WebSocket");
    if (!follower.start)
        TRY(sse_last_id(request, &follower.after, err));
    TRY(follower_attach(&follower, err));
    TRY(session_mark_attached(session, err));

    sse_begin(request, command ? 201 : 200);
    if (command)
        TRY(send_frame(request, NO_EVENT_ID,
                       json_pack("{s:s,s:O}", "type", "command", "command", command), err));
    TRY(send_frame(request, NO_EVENT_ID,
                   json_pack("{s:s,s:s,s:I,s:s}", "type", "attached", "session_id",
                             session->id.text, "route_generation", (json_int_t)target->generation,
                             "current_node_id", target->node_id.text),
                   err));
    if (follower.pid)
        TRY(send_started(&follower, err));

    int result = relay_to_exit(&follower, err);
    if (result == -ECANCELED)
        return result;
    if (result < 0)
        TRY(send_frame(request, NO_EVENT_ID,
                       json_pack("{s:s,s:s,s:o,s:b}", "type", "error", "code",
                                 "backend_stream_error", "message", json_text(err->message),
                                 "retryable", refusal_rows[request->refusal].retryable),
                       err));
    else
        TRY(session_mark_closed(session, err));
    TRY(send_frame(
        request, NO_EVENT_ID,
        json_pack("{s:s,s:s}", "type", "closed", "reason", result < 0 ? "error" : "backend_closed"),
        err));
    http_end(request->http);
    return 0;
}

int command_create(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_CLAIM struct claim claim = {0};
    AUTO_TARGET struct target target = {FOR_COMMAND};
    AUTO_INVOCATION struct invocation invocation = {0};
    json_auto_t *command = NULL;

    TRY(target_find(request, request_parameter(request, "sandbox_id"), &target, err));
    TRY(claim_take(request, &claim, err));
    TRY(invocation_read(request, &target, &invocation, err));
    TRY(input_boolean(&body, "keep_stdin_open", &invocation.start.keep_input_open, err));

    AUTO_SESSION struct session session = {id_with_prefix("proc_", claim.uuid.text),
                                           target.sandbox_id};
    invocation.start.process_id = session.id.text;
    TRY(session_issue(request, &session, "process", MESSAGE_OF(process_start, &invocation.start),
                      &command, err));
    json_object_update_new(command, json_pack("{s:s,s:s}", "session_id", session.id.text,
                                              "process_id", session.id.text));
    if (!request_accepts_events(request))
        return reply_json(request, 201, TAKE(command));
    if (text_equal(json_get_text(command, "state"), "pending"))
        session.request = record_copy(MESSAGE_OF(process_start, &invocation.start));
    return stream(request, &session, &target, command, err);
}

int command_events(struct request *request, struct error *err)
{
    AUTO_SESSION struct session session = {0};
    AUTO_TARGET struct target target = {FOR_COMMAND};

    TRY(sse_last_id(request, &(int64_t){0}, err));
    TRY(session_load(request_parameter(request, "session_id"), &session, err));
    TRY(target_find(request, session.sandbox_id.text, &target, err));
    return stream(request, &session, &target, NULL, err);
}
