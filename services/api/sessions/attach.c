#include "services/api/sessions/attach.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/net/websocket_tunnel.h"
#include "services/api/auth/auth.h"
#include "services/api/limits/rate_limit.h"
#include "services/api/ports/proxy.h"
#include "services/api/sessions/attach_process.h"
#include "services/api/sessions/attach_watch.h"

#define FIRST_FRAME_TIMEOUT SECONDS(10)

/* The WebSocket carries only the port's bytes, so it ends without a `closed` frame. */
static int attach_tunnel(struct attachment *attachment, struct error *err)
{
    struct channel *channel = attachment->channel;
    struct input query = input_of_query(channel->request);
    AUTO_PORT_CONNECTION struct port_connection port = {0};
    bool half_close = false;

    if (!channel->wants_socket)
        return refuse(channel->request, err, INVALID_REQUEST,
                      "a port session has no events; use its attach.url");
    TRY(input_boolean(&query, "half_close", &half_close, err));
    TRY(port_connection_open(&port, channel->request, &attachment->target,
                             attachment->session->port, err));
    TRY(session_mark_attached(attachment->session, &attachment->target, err));
    TRY(channel_open(channel, err));

    int result = websocket_tunnel(channel->socket, port.agent.stream, half_close, err);
    port.close_gracefully = result == 0;
    channel->closing_reason = NULL;
    return fail(err, ECANCELED, "the tunnel has %s", result < 0 ? "broken" : "ended");
}

int attach_session(struct channel *channel, const struct session *session, struct error *err)
{
    AUTO_INGRESS_WATCH struct ingress_watch watch =
        session_ingress_watch(session, &channel->closing_reason);
    struct attachment attachment = {channel, session, fiber_self()};

    /* A policy that wakes only for a command does so for the attach that starts the process. */
    attachment.target.use = RECORD_AS(process_start, session->request) ? USE_COMMAND : USE_ACCESS;
    ingress_watch_start(&watch);

    int result = target_find(channel->request, session->sandbox_id.text, &attachment.target, err);
    if (session->kind == SESSION_PROCESS || session->kind == SESSION_TERMINAL)
        attachment.target.use = USE_COMMAND;
    if (result == 0 && session->port)
        result = attach_tunnel(&attachment, err);
    else if (result == 0 && RECORD_AS(file_watch, session->request))
        result = attach_file_watch(&attachment, err);
    else if (result == 0)
        result = attach_process(&attachment, err);
    target_done(&attachment.target);
    if (channel->request->is_revoked && !session->port)
        channel->closing_reason = "revoked";
    return result;
}

static int load_and_attach(struct channel *channel, struct error *err)
{
    AUTO_SESSION struct session session = {0};

    TRY(session_load(channel->request, &session, err));
    return attach_session(channel, &session, err);
}

int attach_events(struct request *request, struct error *err)
{
    AUTO_CHANNEL struct channel channel = {request};

    return channel_finish(&channel, load_and_attach(&channel, err), err);
}

/*
 * Authenticates a client that cannot set headers, such as a browser. The frame's `last_event_id`
 * likewise replaces the Last-Event-ID header.
 */
static int read_first_frame(struct channel *channel, struct error *err)
{
    struct request *request = channel->request;
    json_auto_t *frame = NULL;

    TRY(channel_open(channel, err));
    channel->stream->deadline = deadline_in(FIRST_FRAME_TIMEOUT);
    if (channel_receive(channel, &frame, err) < 0 ||
        !text_equal(json_get_text(frame, "type"), "attach")) {
        channel->error_code = "attach_required";
        return refuse(request, err, UNAUTHORIZED, "the first frame must be attach, with the token");
    }
    channel->stream->deadline = NO_DEADLINE;
    if (json_is_integer(json_object_get(frame, "last_event_id")))
        json_object_set_new(request->http->headers, "last-event-id",
                            json_string(DECIMAL(json_get_integer(frame, "last_event_id"))));
    TRY(auth_check_attach_token(request, json_get_text(frame, "token") ?: "", err));
    return rate_limit_request(request, err);
}

int attach_socket(struct request *request, struct error *err)
{
    AUTO_FREE char *subprotocol = auth_token_subprotocol(request);
    AUTO_CHANNEL struct channel channel = {request, true, subprotocol};
    int result = *request->org_id.text ? 0 : read_first_frame(&channel, err);

    if (result == 0)
        result = load_and_attach(&channel, err);
    return channel_finish(&channel, result, err);
}

int attach_proxy(struct request *request, struct error *err)
{
    struct http *http = request->http;
    AUTO_FREE char *subprotocol = auth_token_subprotocol(request);
    AUTO_SESSION struct session session = {0};
    char host[32];

    TRY(session_load(request, &session, err));
    if (!session.port)
        return refuse(request, err, INVALID_REQUEST, "only a port session can be proxied");
    if (session.protocol == PORT_PROTOCOL_TCP)
        return attach_socket(request, err);

    const char *rest = strstr(http->target, "/proxy") + strlen("/proxy");
    AUTO_FREE char *target = xasprintf("%s%s", *rest == '/' ? "" : "/", rest);
    AUTO_INGRESS_WATCH struct ingress_watch watch = session_ingress_watch(&session, NULL);
    ingress_watch_start(&watch);

    /*
     * This request is for the API's own origin. Its credentials must not reach the guest, and the
     * guest's pages must not run with that origin's privileges.
     */
    json_object_del(http->headers, "authorization");
    json_object_del(http->headers, "cookie");
    json_object_set_new(http->headers, "host",
                        json_string(FORMAT(host, "localhost:%ld", session.port)));

    AUTO_TARGET struct target sandbox = {0};
    TRY(target_find(request, session.sandbox_id.text, &sandbox, err));
    TRY(session_mark_attached(&session, &sandbox, err));
    return proxy_forward(request, &sandbox,
                         &(struct proxy_options){.port = session.port,
                                                 .target = target,
                                                 .token_subprotocol = subprotocol,
                                                 .shares_origin = true},
                         err);
}
