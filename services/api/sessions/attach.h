/* The routes that attach a client to a session, authenticated by the session's token. */
#pragma once

#include "services/api/sessions/channel.h"
#include "services/api/sessions/session.h"

/* These attach with server-sent events, with a WebSocket, and as an HTTP proxy to a port. */
int attach_events(struct request *request, struct error *err);
int attach_socket(struct request *request, struct error *err);
int attach_proxy(struct request *request, struct error *err);

/* Serves the session on the channel until either ends. The caller then calls channel_finish. */
int attach_session(struct channel *channel, const struct session *session, struct error *err)
    MUST_CHECK;
