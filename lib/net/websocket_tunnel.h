/* Carries a TCP connection in the binary messages of a WebSocket. */
#pragma once

#include "lib/net/websocket.h"

/*
 * Relays until the WebSocket closes. The text message {"type":"eof"} ends one direction, and a
 * close frame follows once both have ended. A peer that does not support that message gets the
 * close frame instead. If the connection breaks, the WebSocket is aborted.
 */
int websocket_tunnel(struct websocket *socket, struct stream *connection, bool peer_supports_eof,
                     struct error *err) MUST_CHECK;
