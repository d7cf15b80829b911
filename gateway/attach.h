/* Connects the gateway to a VM's network namespace, and disconnects it again. */
#pragma once

#include "gateway/sandbox/sandbox.h"

/*
 * Puts `policy` in force, and starts serving the VM's traffic if the gateway does not do so yet.
 * Takes ownership of the policy, and returns once the flows that it denies have ended. After a
 * failure the sandbox is detached.
 */
int sandbox_attach(struct sandbox *sandbox, const char *vm_id, struct policy *policy,
                   struct error *err) MUST_CHECK;
/* Ends every flow and closes the sockets, which leaves the VM without a network. */
void sandbox_detach(struct sandbox *sandbox);
