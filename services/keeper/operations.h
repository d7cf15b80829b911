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

int perform_describe(struct call *call, struct error *err);
int perform_lease(struct call *call, struct error *err);
int perform_launch(struct call *call, struct error *err);
int perform_furnish(struct call *call, struct error *err);
int perform_socket(struct call *call, struct error *err);
int perform_memory(struct call *call, struct error *err);
int perform_cpu(struct call *call, struct error *err);
int perform_seccomp(struct call *call, struct error *err);
int perform_wait(struct call *call, struct error *err);
int perform_kill(struct call *call, struct error *err);
int perform_destroy(struct call *call, struct error *err);
