/* A VMM's control socket, which carries one exchange at a time. */
#pragma once

#include "services/node/vm/vm.h"

#define CONTROL_TIMEOUT SECONDS(60)

struct control_exchange {
    /* What a new connection needs before its first exchange, or NULL. */
    int (*handshake)(struct stream *control, struct error *err);
    int (*run)(struct stream *control, void *argument, struct error *err);
    void *argument;
    int64_t timeout; /* for its turn, unless a lengthy one has that, and again for its answer */
};

/* Waits its turn and connects if need be, which waits for a new VMM to open its socket. */
int control_exchange(struct vm *vm, struct control_exchange exchange, struct error *err) MUST_CHECK;
