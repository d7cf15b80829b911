/* The network policy that a list of hosts to allow and secrets to use stands for. */
#pragma once

#include "lib/error.h"
#include "lib/json.h"

/*
 * Adds the policy, and a placeholder in `env` for each secret, to a request to create a sandbox.
 * Each of `allowed` is a name, *.name, address or range with an optional :PORT, or `all`; anything
 * else fails. `secrets` is an array of credentials as the API lists them.
 */
int policy_shorthand_apply(const char *const *allowed, const json_t *secrets, json_t *request,
                           struct error *err) MUST_CHECK;
