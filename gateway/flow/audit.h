/* Publishes the gateway's decisions as egress.decided events, within each sandbox's rate limit. */
#pragma once

#include "gateway/flow/flow.h"

/* Records that the flow was allowed, just before data first passes. Later calls do nothing. */
void audit_begin(struct flow *flow);
/*
 * Records the byte counts of an allowed flow, with `failure` unless that is NULL. If the flow was
 * denied in the end, records the denial. Later calls do nothing.
 */
void audit_end(struct flow *flow, const struct error *failure);
/* Records the denial that is the flow's verdict, for a flow that goes on to other requests. */
void audit_denial(struct flow *flow);
/* Ends the current record and resets the verdict, for a flow that goes on to another DNS query. */
void audit_next(struct flow *flow);
