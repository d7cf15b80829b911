/* Authenticates requests. The database stores only hashes of keys and tokens. */
#pragma once

#include "services/api/http/route.h"

#define ATTACH_TOKEN_PREFIX "dpt_"

/* Makes the key in --operator-key valid, in place of any earlier one. */
int auth_install_operator_key(struct error *err) MUST_CHECK;

/*
 * Refuses the request unless it has the credentials that `access` requires. Sets its organization
 * and its `key_hash`.
 */
int auth_check(struct request *request, enum access access, struct error *err) MUST_CHECK;
/* The same for an attach token, which a WebSocket's client may send in its first frame. */
int auth_check_attach_token(struct request *request, const char *token, struct error *err)
    MUST_CHECK;
/* Returns the WebSocket subprotocol that has an attach token, or NULL. The caller frees it. */
char *auth_token_subprotocol(const struct request *request);
