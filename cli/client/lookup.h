/* Finds the sandbox, snapshot, process or secret that a user means by a name or a shortened id. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/id.h"
#include "lib/json.h"

#define SECRETS_PATH "/credential-references"

/*
 * Finds a sandbox by its id, its name, or the start or end of its id. Fails with -ENOENT if none
 * matches, and -EINVAL if several do. A whole id is accepted without asking the API.
 */
int sandbox_resolve(const char *reference, struct id *id, struct error *err) MUST_CHECK;
/*
 * Like sandbox_resolve, with labels in place of names. If `sandbox_id` is not NULL, that sandbox's
 * newest snapshot with the label is preferred to any other match. SANDBOX:LABEL names the sandbox.
 */
int snapshot_resolve(const char *reference, const char *sandbox_id, struct id *id,
                     struct error *err) MUST_CHECK;
/* Finds a sandbox's process by its id or, while it is running, by its pid or a part of its id. */
int process_resolve(const char *reference, const char *sandbox_id, struct id *id, struct error *err)
    MUST_CHECK;
/* Returns whether a snapshot, as the API lists it, is complete and can be used. */
bool snapshot_is_ready(const json_t *snapshot);
/* Gives a new reference to the API's JSON for a secret. Fails with -ENOENT if there is none. */
int secret_find(const char *name, json_t **secret, struct error *err) MUST_CHECK;
/* Returns whether `reference` names a built-in template that the stack does not have yet. */
bool template_is_not_made_yet(const char *reference);
