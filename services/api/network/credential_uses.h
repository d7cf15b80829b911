/*
 * Delivers stored credentials to gateways. Each is decrypted, and encrypted again for one sandbox
 * under the gateways' key.
 */
#pragma once

#include "common/security/credential_cipher.h"
#include "schemas/events.h"

/* Decrypts the column `sealed` of a credential. The caller frees the record. */
int credential_decrypt_stored(const char *org_id, const char *id, const char *stored,
                              const struct credential **credential, struct error *err) MUST_CHECK;
/* Publishes a credential's current version for each sandbox that uses it and is on a node. */
int credential_publish_to_gateways(const char *id, struct error *err) MUST_CHECK;

/* Handles credential.wanted, by which a gateway asks for all the credentials of one sandbox. */
int credential_handle_wanted(struct bus_event *event, struct error *err);
