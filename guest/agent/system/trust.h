/* Making the guest's programs trust the gateway's certificate authority. */
#pragma once

#include "guest/agent/server.h"
#include "lib/list.h"

int serve_trust(struct call *call, struct error *err);
/* Adds the variables for programs that bring roots of their own, once there is an authority. */
void trust_add_variables(struct list *environment);
