/* HTTP, plain or intercepted: each request is judged, and each reply scrubbed as it passes. */
#pragma once

#include "gateway/flow/flow.h"

/* Serves requests until either side has had enough. */
int proxy_serve(struct flow *flow, struct error *err) MUST_CHECK;
/* Tells the guest why its request went nowhere. */
int proxy_refuse(struct flow *flow, const struct error *reason, struct error *err) MUST_CHECK;
