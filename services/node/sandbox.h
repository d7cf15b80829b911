/* The actor of each sandbox on this node. Its lifecycle is the table in lifecycle.c. */
#pragma once

#include "bus/actor.h"
#include "lib/list.h"
#include "services/node/vm.h"

enum phase {
    ABSENT, /* no VM: not yet, or no longer */
    RUNNING,
    PAUSED,
    PHASE_COUNT
};

struct sandbox {
    struct actor *actor;
    enum phase phase;
    struct vm *vm;
    bool adopted, silent;            /* inputs that no event brings, until they are acted on */
    const struct sandbox_spec *spec; /* the last revision that was taken up */
    const struct sandbox_report
        *report; /* on the last that was seen through; told again if asked */
};

/* Handlers: of the events for one sandbox, and of gateway.started. */
int sandbox_deliver(struct bus_event *event, struct error *err);
int sandboxes_tell_gateway(struct bus_event *event, struct error *err);

/* Takes a VM that an earlier run of this service left, with the sandbox that it serves. */
void sandbox_adopt(struct vm *vm, const struct vm_record *record);
/* Its guest has failed to answer. */
void sandbox_note_silence(struct sandbox *sandbox);
/* NULL if this node knows nothing of it. */
struct sandbox *sandbox_find(const char *id);
/* Adds a `struct activation`, for the list to own, for each sandbox that has a VM. */
void sandboxes_list(struct list *activations);
/* Of the sandboxes that have a VM. */
/* The vCPUs and memory of them all. */
struct shape sandboxes_total(void);

/* For the actions of lifecycle.c. */
void sandbox_take_vm(struct sandbox *sandbox, struct vm *vm);
void sandbox_release_vm(struct sandbox *sandbox, struct lineage lineage);
/* For one that it has had, and no longer has. NULL is fine. */
void sandbox_end_vm(const struct sandbox *sandbox, struct vm *vm, struct lineage lineage);
/* Writes down what a new run of this service needs to adopt the VM. */
void sandbox_save(const struct sandbox *sandbox);
/* Records and publishes what came of the revision. Fills in whose report it is. */
void sandbox_report(struct sandbox *sandbox, struct sandbox_report report, struct lineage lineage);
