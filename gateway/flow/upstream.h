/* A flow's outer half, made from the host's network to an address that the policy allows. */
#pragma once

#include "gateway/flow/flow.h"

int origins_set_up(struct error *err) MUST_CHECK;

/* Each sets `flow->origin`. The first tries the flow's candidates in turn. */
int origin_dial(struct flow *flow, struct error *err) MUST_CHECK;
int origin_open_datagrams(struct flow *flow, struct error *err) MUST_CHECK;
/* Starts TLS on it, and verifies that the origin is `host`. */
int origin_secure(struct flow *flow, const char *host, struct error *err) MUST_CHECK;
