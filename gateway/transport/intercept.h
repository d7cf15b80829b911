/* Terminates a guest's TLS with the gateway's own certificate, and serves the HTTP inside it. */
#pragma once

#include "gateway/flow/flow.h"

/* The flow's ClientHello must have been read and allowed. */
int intercept_serve(struct flow *flow, struct error *err) MUST_CHECK;
/* Does only the handshake, for HTTP/1, so that an error can be sent as a response. */
int intercept_for_error(struct flow *flow, struct error *err) MUST_CHECK;
