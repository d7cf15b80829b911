/*
 * WebSocket messages, using wslay, on a stream that has completed the HTTP handshake. One fiber may
 * receive, and any fiber may send.
 */
#pragma once

#include <stdbool.h>

#include "lib/json.h"
#include "lib/net/stream.h"

#define AUTO_WEBSOCKET AUTO(release_websocket)

enum websocket_side { WEBSOCKET_CLIENT, WEBSOCKET_SERVER };
enum websocket_message { WEBSOCKET_CLOSED, WEBSOCKET_TEXT, WEBSOCKET_BINARY };

struct websocket;

/* Accounts for memory. `change` is positive for bytes received, and negative for bytes released. */
typedef int websocket_meter(void *context, int64_t change, struct error *err);

/* The stream must outlive the WebSocket. */
struct websocket *websocket_new(struct stream *stream, enum websocket_side side);
void release_websocket(struct websocket **socket);
/* If the meter fails, so does websocket_receive. */
void websocket_set_meter(struct websocket *socket, websocket_meter *meter, void *context);

/*
 * Waits for the next message, answering pings meanwhile, and replaces `message` with it. Sets
 * `*kind` to WEBSOCKET_CLOSED once the peer has closed.
 */
int websocket_receive(struct websocket *socket, enum websocket_message *kind,
                      struct buffer *message, struct error *err) MUST_CHECK;
/* Sends a message, or a close frame if `kind` is WEBSOCKET_CLOSED. */
int websocket_send(struct websocket *socket, enum websocket_message kind, struct bytes message,
                   struct error *err) MUST_CHECK;
/* Sends `value` as a text message, and releases the reference. */
int websocket_send_json(struct websocket *socket, json_t *value, struct error *err) MUST_CHECK;
int websocket_ping(struct websocket *socket, struct error *err) MUST_CHECK;
/* Shuts the connection down without a close frame, unless sending has already ended. */
void websocket_abort(struct websocket *socket);

/* Returns the now_ms() at which the peer last sent anything, including a pong. */
int64_t websocket_last_received_at(const struct websocket *socket);

/* Returns the Sec-WebSocket-Accept value for a Sec-WebSocket-Key. The caller frees it. */
char *websocket_accept_for(const char *key);
