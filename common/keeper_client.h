/* A client for the keeper's operations, which schemas/records/keeper.def declares. */
#pragma once

#include "lib/net/socket.h"
#include "schemas/codec/record.h"

/* Paths under the state directory. Each socket serves one service, and has its own operations. */
#define KEEPER_NODE_SOCKET "run/keeper-node"
#define KEEPER_GATEWAY_SOCKET "run/keeper-gateway"

/* What a VMM sees inside its jail. */
#define JAIL_VM "/vm"
#define JAIL_SNAPSHOT "/snapshot"
#define JAIL_BOOT "/boot"
#define JAIL_TAP_FD 3
/* QEMU's userfaultfd. The number is above any that QEMU opens itself. */
#define JAIL_WRITE_TRACKER_FD 255

struct keeper_call {
    const char *socket;
    struct message request;
    const struct record_type *reply_type; /* `done` if NULL */
    void *reply;                          /* as for record_decode; may be NULL */
    struct passed_fds *fds;               /* may be NULL */
    int64_t deadline;                     /* 0 for the default timeout */
};

/*
 * Sends a request and waits for the reply. Fails with -ENOLINK if no keeper is running. After
 * -ETIMEDOUT the keeper may still carry out the request.
 */
int keeper_request(struct keeper_call call, struct error *err) MUST_CHECK;

/* The node service logs this once it accepts sandboxes. `berth up` watches the log for it. */
#define NODE_READY_MESSAGE "the node is ready"
