/*
 * Allows and denies hosts in an existing network policy.
 *
 * A denial covers all that it names. An allowance lifts the denial of the same host, and is an
 * exception to a wider one, but leaves narrower denials in force. A policy has only one precedence
 * for all of its rules, so some combinations cannot be expressed. Those edits are refused.
 */
#pragma once

#include "lib/error.h"
#include "lib/json.h"
#include "lib/list.h"

/* The policy is sent in every event that carries its sandbox's desired state. */
#define MAX_POLICY_SIZE KIB(128)

/* What an edit does with its hosts. */
#define EDIT_ALLOW "allow"
#define EDIT_DENY "deny"
#define EDIT_REPLACE "replace" /* allows only them, and the hosts that were allowed for secrets */

/* Returns a new edit, in the form in which an operation stores it. See host_pattern.h for hosts. */
json_t *policy_edit_new(const char *action, const char *const *hosts);
/*
 * Gives a new, valid document in `*edited`, in which only `egress` differs from `document`. That is
 * a valid policy, or NULL for the default one. Applying an edit twice is harmless.
 */
int policy_edit_apply(const json_t *document, const json_t *edit, json_t **edited,
                      struct error *err) MUST_CHECK;
/* Adds to an owning list what stays denied among `hosts` after they have been allowed. */
void policy_list_denials_within(json_t *document, const char *const *hosts, struct list *denied);
