/* Bringing the gateway, and the guest's trust in it, into line with a sandbox's network policy. */
#pragma once

#include "services/node/sandbox/sandbox.h"

/* Call it before `sandbox->spec` is replaced by `next`. */
void network_policy_track(struct sandbox *sandbox, const struct sandbox_spec *next);
/* For a new VM: returns once the gateway enforces the policy, with the gateway's answer. */
int network_policy_apply(struct sandbox *sandbox, bool warm, struct trace_context trace,
                         struct bus_event **ready, struct error *err) MUST_CHECK;
/*
 * If the policy has changed, returns once nothing can get out that it forbids: either the gateway
 * enforces it, or has been silent for so long that it denies everything. What is left undone is
 * done by a later call. Fails only if it is cancelled.
 */
int network_policy_update(struct sandbox *sandbox, struct trace_context trace, struct error *err)
    MUST_CHECK;
