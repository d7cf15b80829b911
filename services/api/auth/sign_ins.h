/*
 * The routes that let a browser act with an API key's rights without knowing the key. The key's
 * holder creates a code, which is safe in a link because it works once and expires soon. The
 * browser redeems the code for a token, which also expires.
 */
#pragma once

#include "services/api/http/request.h"

int sign_in_create(struct request *request, struct error *err);
int sign_in_redeem(struct request *request, struct error *err);
int sign_in_end(struct request *request, struct error *err);
