/* Sets up the two nghttp2 sessions of a connection, and passes their events to the exchanges. */
#pragma once

#include "gateway/http2/state.h"

/* `connection` must be all zeros apart from `flow` and `connect_failure`, and must not move. */
void sessions_open(struct http2_connection *connection);
void sessions_close(struct http2_connection *connection);
/* Fails the exchanges that still need the origin, and has the guest connect again for new ones. */
void sessions_end_origin(struct http2_connection *connection);
