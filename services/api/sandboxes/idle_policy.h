/*
 * Converts the ways in which a request can give an idle policy into the form that is stored in
 * `sandboxes.idle_policy`. The scheduler enforces it.
 */
#pragma once

#include "services/api/http/input.h"

/*
 * Reads `idle_timeout` and `idle_action`, or else `auto_lifecycle`. `policy` gets a new reference,
 * and is left unchanged if the request has none of them.
 */
int idle_policy_read(const struct input *body, json_t **policy, struct error *err) MUST_CHECK;
/* Reads a field that has the form of `auto_lifecycle`. */
int idle_policy_read_field(const struct input *input, const char *name, json_t **policy,
                           struct error *err) MUST_CHECK;

/* The route POST /sandboxes/{sandbox_id}:set_timeout. */
int idle_policy_set_timeout(struct request *request, struct error *err);
