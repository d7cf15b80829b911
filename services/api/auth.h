/* Who is calling. Only hashes of keys and tokens are stored. */
#pragma once

#include "services/api/router.h"

#define ATTACH_TOKEN_PREFIX "dpt_"

/* Makes the settings' operator key valid, in place of any earlier one. */
int auth_install_operator_key(struct error *err) MUST_CHECK;
/* Sets the request's organization. */
int auth_check(struct request *request, enum access access, struct error *err) MUST_CHECK;
