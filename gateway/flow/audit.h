/* Decisions as events, within each sandbox's rate limit. */
#pragma once

#include "gateway/flow/flow.h"

/* Once bytes are about to pass; later calls do nothing. */
void audit_begin(struct flow *flow);
/* With the bytes, any denial, and `failure` if that is not NULL; later calls do nothing. */
void audit_end(struct flow *flow, const struct error *failure);
/* Ends the decision, for a flow that goes on to another. */
void audit_next(struct flow *flow);
