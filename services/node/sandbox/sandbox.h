/*
 * The state of one sandbox on this node, and its ownership of a VM.
 *
 * A spec from the scheduler gives the sandbox's whole desired state. actor.c receives it,
 * transitions.c chooses an action, actions.c carries that out, and report.c publishes the result.
 * If the action fails, failure.c takes over.
 */
#pragma once

#include "bus/actor.h"
#include "bus/bus.h"
#include "services/node/sandbox/transitions.h"
#include "services/node/vm/vm.h"

struct sandbox {
    struct actor *actor;
    enum phase phase;
    struct vm *vm;
    const struct sandbox_spec *spec;     /* the latest revision that was accepted */
    const struct sandbox_report *report; /* the result of the latest that was finished, or NULL */

    /* Pending inputs that do not arrive through the actor's mailbox. */
    bool adopted, unresponsive, network_ready;

    struct fiber *action;     /* the fiber of the action in progress, or NULL */
    int64_t deleted_revision; /* once a deletion has arrived, earlier revisions are skipped */

    /* Used by network_policy.c. */
    int64_t policy_revision, old_policy_expires_at;
    bool network_pending;
};

/* Returns whether the current spec asks for a snapshot, and has not been reported on yet. */
bool sandbox_is_capturing(const struct sandbox *sandbox);
/* Returns whether a deletion has arrived that supersedes the current spec. */
bool sandbox_is_interrupted(const struct sandbox *sandbox);

/* Makes `vm` the sandbox's VM. The caller becomes responsible for any VM that it had before. */
void sandbox_attach_vm(struct sandbox *sandbox, struct vm *vm);
/*
 * Destroys a VM that is no longer attached to the sandbox, and publishes vm.released. Accepts NULL.
 */
void sandbox_destroy_vm(const struct sandbox *sandbox, struct vm *vm, struct trace_context trace);
/* Detaches and destroys the sandbox's VM, if it has one, and enters PHASE_NO_VM. */
void sandbox_release_vm(struct sandbox *sandbox, struct trace_context trace);
