/*
 * Injects credentials into intercepted HTTPS requests. The API sends each credential to the gateway
 * encrypted, and the guest never sees it.
 */
#pragma once

#include "gateway/flow/flow.h"
#include "gateway/secrets/redact.h"
#include "lib/net/http_message.h"

/* Asks the API for the credentials that the policy uses. Returns the time at which to ask again. */
int64_t credentials_refresh(struct sandbox *sandbox);
/* Decrypts a credential, and keeps it if the policy uses it and no newer version is known. */
int credentials_receive(struct sandbox *sandbox, const struct sealed_credential *sealed,
                        struct error *err) MUST_CHECK;
/* Frees the credentials that the current policy does not use. */
void credentials_remove_unused(struct sandbox *sandbox);

/* Waits for a while if a credential for the flow's host has not arrived yet. */
void credentials_wait(struct flow *flow);
/*
 * Sets the headers of the rules that match the request. Adds to `redactor` every secret that this
 * origin may ever have been sent, even if this request gets none. It never waits.
 */
int credentials_apply(struct flow *flow, struct http_message *request, struct redactor *redactor,
                      struct error *err) MUST_CHECK;
/* Removes the headers with which some servers let a client override the method and the path. */
void credentials_remove_overrides(struct http_message *request);
