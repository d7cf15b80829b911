/* The operations of schemas/records/keeper.def. */
#pragma once

#include "common/keeper_client.h"

/* A request in hand. The answer is `done` unless the operation fails or puts a frame in `reply`. */
struct call {
    int connection;
    const void *request;
    struct buffer reply;
    struct passed_fds fds;
};

int handle_describe(struct call *call, struct error *err);
int handle_lease(struct call *call, struct error *err);
int handle_launch(struct call *call, struct error *err);
int handle_furnish(struct call *call, struct error *err);
int handle_socket(struct call *call, struct error *err);
int handle_memory(struct call *call, struct error *err);
int handle_cpu(struct call *call, struct error *err);
int handle_seccomp(struct call *call, struct error *err);
int handle_wait(struct call *call, struct error *err);
int handle_kill(struct call *call, struct error *err);
int handle_destroy(struct call *call, struct error *err);
