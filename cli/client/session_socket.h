/* Opens a WebSocket to a terminal session or a port session of the API. */
#pragma once

#include "lib/net/websocket.h"

#define AUTO_SESSION_SOCKET AUTO(session_socket_done)

struct session_socket {
    struct stream *stream;
    struct websocket *socket;
};

/*
 * Connects to `session`, which is the API's JSON for it. `query` is appended to the session's URL.
 * Call session_socket_done afterwards, even if this fails.
 */
int session_socket_open(struct session_socket *connection, const json_t *session, const char *query,
                        struct error *err) MUST_CHECK;
void session_socket_done(struct session_socket *connection);
