/* Finds the stored secret that is an agent's key to its model API. */
#pragma once

#include "cli/agent/definition.h"
#include "lib/list.h"

/*
 * The key is the first of the named `secrets` that may go to the host of `url`, or else the secret
 * that is named like the agent's variable for it. Gives a new reference to it as the API lists it,
 * but with the agent's header and under the name of that variable. Adds the remaining names to
 * `others`. If there is no key, the error says how to store one.
 */
int key_find(const struct definition *agent, const char *url, const struct list *secrets,
             json_t **key, struct list *others, struct error *err) MUST_CHECK;
