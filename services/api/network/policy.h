/* Network policies in requests and replies. */
#pragma once

#include "services/api/http/input.h"

/*
 * Refuses, naming the rule, unless the field is absent or a sound policy whose credentials are the
 * caller's and may go where it sends them. What is stored is the field as it stands.
 */
int input_network_policy(const struct input *input, const char *name, struct error *err) MUST_CHECK;

int network_policy_get(struct request *request, struct error *err);
