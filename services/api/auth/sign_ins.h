/*
 * How a browser comes to act as an API key without holding it. The key makes a code, which is safe
 * in a link because it works once and briefly; the code is traded for a token that expires.
 */
#pragma once

#include "services/api/http/request.h"

int sign_in_create(struct request *request, struct error *err);
int sign_in_redeem(struct request *request, struct error *err);
int sign_in_end(struct request *request, struct error *err);
