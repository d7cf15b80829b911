/* Where a session's frames go: server-sent events, or a WebSocket. */
#pragma once

#include "lib/net/websocket.h"
#include "services/api/http/request.h"

#define AUTO_CHANNEL AUTO(channel_done)

/*
 * Set `request`; `wants_socket`, with any `subprotocol` to confirm; and any `command` to lead the
 * events.
 */
struct channel {
    struct request *request;
    bool wants_socket;
    const char *subprotocol;
    json_t *command;

    bool is_open;
    struct stream *stream;
    struct websocket *socket;
    const char *closing_reason; /* for the `closed` frame, if not the backend's doing */
    const char *error_code;     /* for the `error` frame, if the refusal does not tell */
};

/* Answers the request, unless that has been done. Until then a failure is an HTTP error. */
int channel_open(struct channel *channel, struct error *err) MUST_CHECK;
/* Takes `frame`. `id` is the event's, or NO_EVENT_ID. */
int channel_send(struct channel *channel, int64_t id, json_t *frame, struct error *err) MUST_CHECK;
int channel_send_text(struct channel *channel, const char *type, int64_t id, struct bytes frame,
                      struct error *err) MUST_CHECK;
int channel_send_error(struct channel *channel, const char *code, const char *message,
                       bool retryable, struct error *err) MUST_CHECK;
int channel_keep_alive(struct channel *channel, struct error *err) MUST_CHECK;
/* Replaces `frame` with the socket's next JSON object; NULL when the client has closed. */
int channel_receive(struct channel *channel, json_t **frame, struct error *err) MUST_CHECK;

/*
 * Ends the channel after `result`, which `err` explains if it is a failure; returns what the
 * handler should.
 */
int channel_finish(struct channel *channel, int result, struct error *err) MUST_CHECK;
void channel_done(struct channel *channel);
