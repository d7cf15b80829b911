/* Attaching to a session by WebSocket. */
#pragma once

#include "lib/net/websocket.h"

#define AUTO_ATTACHED AUTO(attached_done)

struct attached {
    struct stream *stream;
    struct websocket *socket;
};

/* `session` is as the API gave it, with its `attach`. */
int attached_open(struct attached *attached, const json_t *session, const char *query,
                  struct error *err) MUST_CHECK;
void attached_done(struct attached *attached);
