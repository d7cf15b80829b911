/* Sends a session's frames to its client, as server-sent events or on a WebSocket. */
#pragma once

#include "lib/net/websocket.h"
#include "services/api/http/request.h"

#define AUTO_CHANNEL AUTO(channel_done)

/* The caller sets `request`, and those of the next three members that apply. */
struct channel {
    struct request *request;
    bool wants_socket;       /* a WebSocket, not server-sent events */
    const char *subprotocol; /* the WebSocket subprotocol to confirm */
    json_t *command;         /* sent in a `command` event before all others */

    bool is_open;
    struct stream *stream;
    struct websocket *socket;
    const char *closing_reason; /* for the `closed` frame; NULL if the guest ended it */
    const char *error_code;     /* for the `error` frame; NULL to derive it from the refusal */
};

/* Starts the response, unless it has been started. Until then, a failure is an HTTP error. */
int channel_open(struct channel *channel, struct error *err) MUST_CHECK;
/* Sends a frame, and takes ownership of it. `id` is the event's id, or NO_EVENT_ID. */
int channel_send(struct channel *channel, int64_t id, json_t *frame, struct error *err) MUST_CHECK;
int channel_send_text(struct channel *channel, const char *type, int64_t id, struct bytes frame,
                      struct error *err) MUST_CHECK;
int channel_send_error(struct channel *channel, const char *code, const char *message,
                       bool retryable, struct error *err) MUST_CHECK;
int channel_keep_alive(struct channel *channel, struct error *err) MUST_CHECK;
/* Replaces `*frame` with the WebSocket's next frame, or with NULL if the client has closed it. */
int channel_receive(struct channel *channel, json_t **frame, struct error *err) MUST_CHECK;

/*
 * Sends the final frames. `result` is that of serving the session, and `err` describes it if it is
 * a failure. Returns what the route's handler should return.
 */
int channel_finish(struct channel *channel, int result, struct error *err) MUST_CHECK;
void channel_done(struct channel *channel);
