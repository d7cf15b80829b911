/* Applies a sandbox's network policy in the gateway, and installs the gateway's CA in the guest. */
#pragma once

#include "services/node/sandbox/sandbox.h"

/* Records whether `next` changes the policy. Call it before `next` replaces sandbox->spec. */
void network_policy_track(struct sandbox *sandbox, const struct sandbox_spec *next);
/* For a new VM. Waits until the gateway enforces the policy, and stores its reply in `ready`. */
int network_policy_apply(struct sandbox *sandbox, bool warm, struct trace_context trace,
                         struct bus_event **ready, struct error *err) MUST_CHECK;
/*
 * If the policy has changed, waits until no traffic that it forbids can get out. Either the gateway
 * confirms the policy, or the old one expires and the gateway denies everything. A later call
 * retries whatever is left undone. Fails only if it is canceled.
 */
int network_policy_update(struct sandbox *sandbox, struct trace_context trace, struct error *err)
    MUST_CHECK;
