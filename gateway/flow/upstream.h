/* Opens the upstream side of a flow: a socket in the host's network, to an allowed address. */
#pragma once

#include "gateway/flow/flow.h"

/* Loads the root certificates. Call it once, at startup. */
int upstream_init(struct error *err) MUST_CHECK;

/* Sets `flow->upstream` to a TCP connection to the first allowed candidate that accepts one. */
int upstream_connect(struct flow *flow, struct error *err) MUST_CHECK;
/* Sets `flow->upstream` to a UDP socket for the address that flow_route selected. */
int upstream_open_udp(struct flow *flow, struct error *err) MUST_CHECK;
/* Starts TLS on `flow->upstream`, and verifies that the server's certificate is for `host`. */
int upstream_start_tls(struct flow *flow, const char *host, struct error *err) MUST_CHECK;
