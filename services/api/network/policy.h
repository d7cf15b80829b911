/* Validates the network policies in requests, and serves a sandbox's policy. */
#pragma once

#include "services/api/http/input.h"

/*
 * Refuses the request, naming the rule at fault, unless the field is absent or a valid policy. Each
 * credential that it uses must be the caller's, and must allow the rule's host. A valid field is
 * stored unchanged.
 */
int input_network_policy(const struct input *input, const char *name, struct error *err) MUST_CHECK;
/* The same for a policy that is only compared with a stored one, so its credentials may be gone. */
int input_expected_policy(const struct input *input, const char *name, struct error *err)
    MUST_CHECK;

/*
 * Turns the fields `allow` and `secrets` of a request to create a sandbox into its
 * `network_policy`, and into placeholders in its `env`.
 */
int input_apply_policy_shorthand(const struct input *body, struct error *err) MUST_CHECK;

/* The route GET /sandboxes/{sandbox_id}/network-policy. */
int network_policy_get(struct request *request, struct error *err);
