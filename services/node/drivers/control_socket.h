/* A VMM's control socket, which carries one request and its response at a time. */
#pragma once

#include "services/node/vm/vm.h"

#define CONTROL_TIMEOUT SECONDS(60)

struct control_exchange {
    /* Runs on each new connection, before its first exchange. May be NULL. */
    int (*handshake)(struct stream *control, struct error *err);
    int (*run)(struct stream *control, void *argument, struct error *err);
    void *argument;
    /* For the wait for the socket, unless a slow exchange has it, and again for the response. */
    int64_t timeout;
};

/*
 * Waits until the socket is free, and runs the exchange. Connects first if necessary, which
 * includes waiting for a new VMM to open its socket.
 */
int control_exchange(struct vm *vm, struct control_exchange exchange, struct error *err) MUST_CHECK;
