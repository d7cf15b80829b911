/* The network policy that --allow and --secret stand for. */
#pragma once

#include "cli/client/sandbox.h"

/* Adds the policy, and a placeholder variable for each secret, to a request to create a sandbox. */
int sandbox_add_network_policy(const struct create_options *create, json_t *request,
                               struct error *err) MUST_CHECK;
