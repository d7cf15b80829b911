/* The actor of each sandbox on this node. Its lifecycle is the table in lifecycle.c. */
#pragma once

#include "bus/actor.h"
#include "lib/list.h"
#include "services/node/vm/vm.h"

enum phase {
    PHASE_NO_VM, /* no VM serves it: not yet, or no longer */
    PHASE_RUNNING,
    PHASE_PAUSED,
    PHASE_COUNT
};

struct sandbox {
    struct actor *actor;
    enum phase phase;
    struct vm *vm;
    const struct sandbox_spec *spec;     /* the last revision that was taken up */
    const struct sandbox_report *report; /* on the last that was finished; told again if asked */

    /* Inputs that no event brings, until they are acted on. */
    bool adopted, unresponsive, network_ready;

    struct fiber *step;       /* of its lifecycle, while one is being taken */
    int64_t deleted_revision; /* once it is known to be deleted, earlier revisions are skipped */

    /* These three are network.c's. */
    int64_t policy_revision, old_policy_expires_at;
    bool network_pending;
};

/* Handlers: of the events for one sandbox, of gateway.started and of network.ready. */
int sandbox_handle_event(struct bus_event *event, struct error *err);
int sandboxes_handle_gateway_started(struct bus_event *event, struct error *err);
int sandbox_handle_network_ready(struct bus_event *event, struct error *err);

/* Takes a VM that an earlier run of this service left, with the sandbox that it serves. */
void sandbox_adopt(struct vm *vm, const struct vm_record *record);
/* Its guest has failed to answer. */
void sandbox_mark_unresponsive(struct sandbox *sandbox);
/* NULL if this node knows nothing of it. */
struct sandbox *sandbox_find(const char *id);
/* Adds a `struct activation`, for the list to own, for each sandbox that has a VM. */
void sandboxes_list(struct list *activations);
/* The vCPUs and memory of the sandboxes that have a VM. */
struct shape sandboxes_total(void);

/* For the actions of lifecycle.c. */
void sandbox_attach_vm(struct sandbox *sandbox, struct vm *vm);
void sandbox_release_vm(struct sandbox *sandbox, struct trace_context trace);
/* For one that it has had, and no longer has. NULL is fine. */
void sandbox_destroy_vm(const struct sandbox *sandbox, struct vm *vm, struct trace_context trace);
/* Whether the revision in hand takes a snapshot, and has not been reported on yet. */
bool sandbox_is_capturing(const struct sandbox *sandbox);
/* Whether a deletion has arrived that makes the revision in hand pointless. */
bool sandbox_is_interrupted(const struct sandbox *sandbox);
/* Writes down, durably, what a new run of this service needs to adopt the VM. */
void sandbox_save_record(const struct sandbox *sandbox);
/* Sets and saves what came of the revision, without publishing it. Fills in whose report it is. */
void sandbox_set_report(struct sandbox *sandbox, struct sandbox_report report);
void sandbox_publish_report(const struct sandbox *sandbox, struct trace_context trace);
/* Both of those. */
void sandbox_report(struct sandbox *sandbox, struct sandbox_report report,
                    struct trace_context trace);
