/* What a sandbox does, in each phase, about each thing that can happen to it. */
#pragma once

#include "services/node/sandbox/sandbox.h"

enum input {
    INPUT_PLACED,
    INPUT_RUN,
    INPUT_PAUSE,
    INPUT_SUSPEND,
    INPUT_STOP,
    INPUT_DELETE,
    INPUT_VM_ENDED,
    INPUT_REVOKED,
    INPUT_ADOPTED,            /* by a new run of this service, perhaps in the middle of an action */
    INPUT_GUEST_UNRESPONSIVE, /* its guest does not answer */
    INPUT_NETWORK_READY,      /* late, about a policy that it was given before */
    INPUT_COUNT
};

/* The input for a desired state; negative if there is none. */
int lifecycle_input_for(enum sandbox_state desired);
/*
 * Acts, and reports. An action that fails leaves the sandbox in the phase that it was in, or else
 * with no VM and its disk kept. One that a deletion interrupts reports nothing.
 */
void lifecycle_step(struct sandbox *sandbox, enum input input, struct trace_context trace);
