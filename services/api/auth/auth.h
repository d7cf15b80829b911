/* Who is calling. Only hashes of keys and tokens are stored. */
#pragma once

#include "services/api/http/route.h"

#define ATTACH_TOKEN_PREFIX "dpt_"

/* Makes the settings' operator key valid, in place of any earlier one. */
int auth_install_operator_key(struct error *err) MUST_CHECK;
/* For a route that is ATTACHING. */
int auth_check_attach_token(struct request *request, const char *token, struct error *err)
    MUST_CHECK;
/*
 * The offered WebSocket subprotocol that ends in an attach token, for the caller to free; or NULL.
 */
char *auth_token_subprotocol(const struct request *request);
/* Sets the request's organization, and its `key_hash`. */
int auth_check(struct request *request, enum access access, struct error *err) MUST_CHECK;
