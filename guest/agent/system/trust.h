/* Makes the guest's programs trust the gateway's certificate authority (CA). */
#pragma once

#include "guest/agent/call.h"

int serve_trust(struct call *call, struct error *err);
/*
 * Returns the variables for programs that do not use the system's CA bundle, ending with NULL.
 * There are none until a CA is installed.
 */
const char *const *trust_variables(void);
