/* The resolver that guests see, at port 53 of any address. It passes no query on. */
#pragma once

#include "gateway/flow/flow.h"

#define DNS_PORT 53

/* Both serve a flow: one datagram, or a TCP connection. */
void dns_serve_datagram(struct flow *flow);
void dns_serve_stream(struct flow *flow);
