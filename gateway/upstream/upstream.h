/*
 * Opens the upstream side of a flow: a socket in the host's network that leads to an allowed
 * address. TCP goes through the operator's proxy and then the policy's, where there are any.
 */
#pragma once

#include "gateway/flow/flow.h"

/* Sets `flow->upstream` to a TCP connection to the first allowed candidate that accepts one. */
int upstream_connect(struct flow *flow, struct error *err) MUST_CHECK;
/* Sets `flow->upstream` to a UDP socket for the address that flow_route selected. */
int upstream_open_udp(struct flow *flow, struct error *err) MUST_CHECK;
/* Starts TLS on `flow->upstream`, with the server that the guest named. See verify_server. */
int upstream_start_tls(struct flow *flow, const char *protocols, struct error *err) MUST_CHECK;

/* Returns where the flow leads, once it has been routed. */
struct endpoint upstream_target(const struct flow *flow);
/*
 * Returns the proxy that takes the flow's plain HTTP requests one by one, or NULL. Most HTTP
 * proxies make tunnels only to port 443. But such a request must name its host, so this is only for
 * a proxy that may be given names.
 */
const struct proxy *upstream_forward_proxy(const struct flow *flow);
/* Sets `flow->upstream` to a connection to that proxy, with no tunnel. */
int upstream_connect_to_forward_proxy(struct flow *flow, struct error *err) MUST_CHECK;
/* Marks an error as an upstream proxy's. */
int upstream_blame_proxy(struct flow *flow, struct error *err);
