/* Makes the guest's programs trust the gateway's certificate authority (CA). */
#pragma once

#include "guest/agent/call.h"
#include "lib/list.h"

int serve_trust(struct call *call, struct error *err);
/*
 * Once a CA is installed, adds the variables for programs that do not use the system's CA bundle.
 */
void trust_add_variables(struct list *environment);
