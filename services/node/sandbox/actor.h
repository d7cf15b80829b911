/*
 * Receives the events about sandboxes. Each sandbox has an actor, which handles one input at a
 * time: it asks transitions.c for an action, and runs it.
 */
#pragma once

#include "lib/list.h"
#include "services/node/sandbox/sandbox.h"

/* Handles sandbox.placed, sandbox.changed and sandbox.revoked. */
int sandbox_handle_event(struct bus_event *event, struct error *err);
/* Handles network.ready, in case it arrives after an action has stopped waiting for it. */
int sandbox_handle_network_ready(struct bus_event *event, struct error *err);
/* Handles gateway.started, by repeating vm.claimed for every sandbox. */
int sandboxes_handle_gateway_started(struct bus_event *event, struct error *err);

/* Takes over a VM that an earlier instance of this service left, and recreates its sandbox. */
void sandbox_adopt(struct vm *vm, const struct vm_record *record);
/* Queues INPUT_GUEST_UNRESPONSIVE for the sandbox. */
void sandbox_mark_unresponsive(struct sandbox *sandbox);

/* Returns NULL if this node does not know the sandbox. */
struct sandbox *sandbox_find(const char *id);
/* Adds a `struct activation` for each sandbox that has a VM. The list must own them. */
void sandboxes_list_activations(struct list *activations);
