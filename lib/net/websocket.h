/*
 * WebSocket messages on a stream whose handshake is over, by wslay. One fiber may receive, and any
 * may send.
 */
#pragma once

#include <stdbool.h>

#include "lib/json.h"
#include "lib/net/stream.h"

#define AUTO_WEBSOCKET AUTO(release_websocket)

enum websocket_side { WEBSOCKET_CLIENT, WEBSOCKET_SERVER };
enum websocket_message { WEBSOCKET_CLOSED, WEBSOCKET_TEXT, WEBSOCKET_BINARY };

struct websocket;

/* Hears of bytes that are taken in, and with a negative count of those that are done with. */
typedef int websocket_meter(void *context, int64_t change, struct error *err);

/* The stream must outlive it. */
struct websocket *websocket_new(struct stream *stream, enum websocket_side side);
void release_websocket(struct websocket **socket);
/* A meter that fails ends the socket's input. */
void websocket_set_meter(struct websocket *socket, websocket_meter *meter, void *context);

/* Replaces `message`, and returns its kind. Pings are answered meanwhile. */
int websocket_receive(struct websocket *socket, enum websocket_message *kind,
                      struct buffer *message, struct error *err) MUST_CHECK;
/* Sending WEBSOCKET_CLOSED says goodbye. */
int websocket_send(struct websocket *socket, enum websocket_message kind, struct bytes message,
                   struct error *err) MUST_CHECK;
/* Takes `value`. */
int websocket_send_json(struct websocket *socket, json_t *value, struct error *err) MUST_CHECK;
int websocket_ping(struct websocket *socket, struct error *err) MUST_CHECK;
/* Cuts the connection with no close, unless nothing more could be sent anyway. */
void websocket_abort(struct websocket *socket);

/* The reading of now_ms() when the peer last sent anything, a pong too. */
int64_t websocket_last_received_at(const struct websocket *socket);

/* The Sec-WebSocket-Accept for a Sec-WebSocket-Key, for the caller to free. */
char *websocket_accept_for(const char *key);
