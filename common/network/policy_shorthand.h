/* Builds a network policy from a list of allowed hosts and a list of secrets. */
#pragma once

#include "lib/error.h"
#include "lib/json.h"

/*
 * Adds the policy to a request to create a sandbox, and a placeholder in its `env` for each secret.
 * Each entry of `allowed` is a pattern of host_pattern.h, and not a list. `secrets` is an array of
 * credentials as the API lists them.
 */
int policy_shorthand_apply(const char *const *allowed, const json_t *secrets, json_t *request,
                           struct error *err) MUST_CHECK;
