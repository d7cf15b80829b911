#include "services/api/sessions/channel.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "services/api/http/sse.h"

#define CLOSE_TIMEOUT SECONDS(30)
/* A message is in memory three times: as received, parsed and decoded. */
#define MESSAGE_COPIES 3
/* How much more memory than its text a parsed frame may use. */
#define MAX_FRAME_STRUCTURE_SIZE ((size_t)KIB(16))

static int account_memory(void *request, int64_t change, struct error *err)
{
    if (change > 0)
        return request_reserve(request, MEMORY, (size_t)change * MESSAGE_COPIES, err);
    request_release_memory(request, (size_t)-change * MESSAGE_COPIES);
    return 0;
}

static int open_socket(struct channel *channel, struct error *err)
{
    struct http *http = channel->request->http;
    const char *key = http_header(http, "sec-websocket-key");

    if (!http_asks_for_websocket(http) || !key ||
        !text_equal(http_header(http, "sec-websocket-version"), "13"))
        return refuse_field(channel->request, err, "Upgrade",
                            "this route takes a WebSocket, version 13");

    AUTO_FREE char *accept = websocket_accept_for(key);
    http_set_header(http, "Upgrade", "websocket");
    http_set_header(http, "Sec-WebSocket-Accept", accept);
    http_set_header(http, "Sec-WebSocket-Protocol", channel->subprotocol);
    TRY(http_upgrade(http, &channel->stream, err));
    channel->socket = websocket_new(channel->stream, WEBSOCKET_SERVER);
    websocket_set_meter(channel->socket, account_memory, channel->request);
    return 0;
}

int channel_open(struct channel *channel, struct error *err)
{
    if (channel->is_open)
        return 0;
    if (channel->wants_socket)
        TRY(open_socket(channel, err));
    else
        sse_begin(channel->request, channel->command ? 201 : 200);
    channel->is_open = true;
    if (!channel->command)
        return 0;
    return channel_send(channel, NO_EVENT_ID,
                        json_pack("{s:s,s:O}", "type", "command", "command", channel->command),
                        err);
}

int channel_send_text(struct channel *channel, const char *type, int64_t id, struct bytes frame,
                      struct error *err)
{
    if (channel->socket)
        return websocket_send(channel->socket, WEBSOCKET_TEXT, frame, err);
    return sse_send_text(channel->request, type, id, frame, err);
}

int channel_send(struct channel *channel, int64_t id, json_t *frame, struct error *err)
{
    json_auto_t *owned = frame;
    AUTO_FREE char *text = json_serialize(owned);

    return channel_send_text(channel, json_get_text(frame, "type"), id,
                             (struct bytes){text, strlen(text)}, err);
}

int channel_send_error(struct channel *channel, const char *code, const char *message,
                       bool retryable, struct error *err)
{
    return channel_send(channel, NO_EVENT_ID,
                        json_pack("{s:s,s:s,s:o,s:b}", "type", "error", "code", code, "message",
                                  json_text(message), "retryable", retryable),
                        err);
}

int channel_keep_alive(struct channel *channel, struct error *err)
{
    return channel->socket ? websocket_ping(channel->socket, err)
                           : sse_keep_alive(channel->request, err);
}

int channel_receive(struct channel *channel, json_t **frame, struct error *err)
{
    AUTO_BUFFER struct buffer message = {0};
    enum websocket_message kind;

    json_decref(TAKE(*frame));
    for (;;) {
        TRY(websocket_receive(channel->socket, &kind, &message, err));
        if (kind == WEBSOCKET_CLOSED)
            return 0;

        json_auto_t *parsed = json_parse_untrusted(buffer_bytes(&message), 0, NULL);

        if (json_get_text(parsed, "type") &&
            json_footprint(parsed) < message.length + MAX_FRAME_STRUCTURE_SIZE) {
            *frame = TAKE(parsed);
            return 0;
        }
        TRY(channel_send_error(channel, "invalid_request",
                               "a frame is a JSON object with a type and a few fields", false,
                               err));
    }
}

static const char *code_of_failure(const struct request *request)
{
    switch (request->refusal) {
    case UNAUTHORIZED:
        return "invalid_token";
    case INVALID_REQUEST:
    case FORBIDDEN:
    case NOT_FOUND:
    case RATE_LIMITED:
        return refusal_table[request->refusal].code;
    default:
        return "backend_stream_error";
    }
}

static int send_final_frames(struct channel *channel, int result, const struct error *cause,
                             struct error *err)
{
    const struct request *request = channel->request;
    bool is_failure = result < 0 && !channel->closing_reason;
    const char *reason = channel->closing_reason ?: is_failure ? "error" : "backend_closed";
    AUTO_BUFFER struct buffer discarded = {0};

    if (is_failure)
        TRY(channel_send_error(channel, channel->error_code ?: code_of_failure(request),
                               cause->message, refusal_table[request->refusal].retryable, err));
    TRY(channel_send(channel, NO_EVENT_ID,
                     json_pack("{s:s,s:s}", "type", "closed", "reason", reason), err));
    if (!channel->socket) {
        http_end(request->http);
        return 0;
    }
    /* Closing with input unread would reset the connection, and could lose the last frames. */
    TRY(websocket_send(channel->socket, WEBSOCKET_CLOSED, (struct bytes){0}, err));
    for (enum websocket_message kind = WEBSOCKET_TEXT; kind != WEBSOCKET_CLOSED;)
        TRY(websocket_receive(channel->socket, &kind, &discarded, err));
    return 0;
}

int channel_finish(struct channel *channel, int result, struct error *err)
{
    if (!channel->is_open || (result == -ECANCELED && !channel->closing_reason))
        return result;

    AUTO_SHIELD bool shield = fiber_shield();
    struct error cause = *err;
    if (channel->stream)
        channel->stream->deadline = deadline_in(CLOSE_TIMEOUT);
    if (send_final_frames(channel, result, &cause, err) < 0)
        return fail(err, ECANCELED, "the client disconnected");
    return 0;
}

void channel_done(struct channel *channel)
{
    release_websocket(&channel->socket);
    stream_free(channel->stream);
}
