/* Attaching to a session by WebSocket. */
#pragma once

#include "lib/net/websocket.h"

#define AUTO_SESSION_SOCKET AUTO(session_socket_done)

struct session_socket {
    struct stream *stream;
    struct websocket *socket;
};

/* `session` is as the API gave it, with its `attach`. */
int session_socket_open(struct session_socket *connection, const json_t *session, const char *query,
                        struct error *err) MUST_CHECK;
void session_socket_done(struct session_socket *connection);
