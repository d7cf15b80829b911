/* A TCP connection, carried as the binary messages of a WebSocket. */
#pragma once

#include "lib/net/websocket.h"

/*
 * The text message {"type":"eof"} ends one direction, and a close follows once both have ended.
 * Unless the peer `knows_eof`, it is sent the close in place of that message. If the connection
 * breaks, so does the socket, with no close.
 */
int websocket_tunnel(struct websocket *socket, struct stream *connection, bool knows_eof,
                     struct error *err) MUST_CHECK;
