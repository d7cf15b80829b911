/*
 * The network of a template's start script, while the template boots for its base snapshot. The VM
 * serves no sandbox, so it gets the policy of the template's build, and the gateway knows it by the
 * id of the template's disk.
 */
#pragma once

#include "bus/bus.h"
#include "services/node/vm/vm.h"

#define AUTO_START_NETWORK AUTO(start_network_done)

/* To initialize one, zero it. */
struct start_network {
    const struct vm *vm;      /* NULL unless it has been connected */
    struct bus_event *policy; /* with a start_policy */
    struct fiber *renewer;
};

/* Connects a booted VM, unless it has no start script or its template has no policy. */
int start_network_connect(struct start_network *network, struct vm *vm, struct error *err)
    MUST_CHECK;
/* Disconnects the VM. */
void start_network_done(struct start_network *network);
