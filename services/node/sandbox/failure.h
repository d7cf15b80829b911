/* Cleans up after an action that has failed. */
#pragma once

#include "services/node/sandbox/sandbox.h"

/*
 * Logs and reports the failure in `err`. The sandbox is put back into the phase that it was in if
 * possible. Otherwise it loses its VM, whose disk is salvaged first if the sandbox has used it.
 */
void sandbox_handle_failure(struct sandbox *sandbox, enum input input, struct trace_context trace,
                            struct error *err);
