/*
 * The DNS server that a guest reaches at port 53 of any address. It never forwards a guest's query,
 * but asks its own where answer.c needs one.
 */
#pragma once

#include "gateway/flow/flow.h"

#define DNS_PORT 53

/* Answers the query in the flow's one datagram. */
void dns_serve_datagram(struct flow *flow);
/* Answers the queries on the flow's TCP connection until it ends. */
void dns_serve_stream(struct flow *flow);
