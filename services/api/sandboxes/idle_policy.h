/* Idle policies, from the ways in which a request may put one to `sandboxes.idle_policy`. */
#pragma once

#include "services/api/http/input.h"

/* From idle_timeout and idle_action, or auto_lifecycle. `policy` is left alone if none is given. */
int idle_policy_read(const struct input *body, json_t **policy, struct error *err) MUST_CHECK;
/* From a field in the form of auto_lifecycle. */
int idle_policy_read_field(const struct input *input, const char *name, json_t **policy,
                           struct error *err) MUST_CHECK;

/* The route :set_timeout. */
int idle_policy_set_timeout(struct request *request, struct error *err);
