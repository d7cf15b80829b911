/* Makes the guest's programs trust the gateway's certificate authority (CA). */
#pragma once

#include "guest/agent/call.h"
#include "lib/list.h"

int serve_trust(struct call *call, struct error *err);
/* Installs the CA again if the guest has changed a file that matters. Call it before a command. */
void trust_update(void);
/* Adds the variables for programs that do not use the system's roots, if a CA is installed. */
void trust_add_variables(struct list *environment);
/* Returns the option that gives a JVM the CA and the system's roots, or NULL if it needs none. */
const char *trust_java_option(void);
