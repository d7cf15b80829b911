/* Asking the keeper for one of the operations in keeper.def. */
#pragma once

#include "lib/net/socket.h"
#include "schemas/codec/record.h"

/* Under the state directory. Each socket belongs to one service, and has its own operations. */
#define KEEPER_NODE_SOCKET "run/keeper-node"
#define KEEPER_GATEWAY_SOCKET "run/keeper-gateway"

/* Where a jailed VMM finds things. */
#define JAIL_VM "/vm"
#define JAIL_SNAPSHOT "/snapshot"
#define JAIL_BOOT "/boot"
#define JAIL_TAP_FD 3

struct keeper_call {
    const char *socket;
    struct message request;
    const struct record_type *reply_type; /* `done` if NULL */
    void *reply;                          /* as for record_decode; may be NULL */
    struct passed_fds *fds;               /* may be NULL */
    int64_t deadline;                     /* a generous one if 0 */
};

/* -ENOLINK if no keeper is running. After -ETIMEDOUT the keeper may still do what was asked. */
int keeper_request(struct keeper_call call, struct error *err) MUST_CHECK;

/* What the node service logs once it takes sandboxes, for whoever has only the log to go by. */
#define NODE_READY_MESSAGE "the node is ready"
