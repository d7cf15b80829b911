/* The processes of a local stack: how each is set up and run. */
#pragma once

#include <sys/types.h>

#include "lib/error.h"
#include "lib/list.h"
#include "lib/settings.h"

struct service {
    const char *name;
    enum audience audience;
    uid_t user;
};

/* Ends with a row of zeros. */
extern const struct service services[];

/* As opposed to the control plane. */
bool service_is_of_node(const struct service *service);
/* Gives the node's services their directories, in the state directory and the cache. */
int members_make_node_directories(struct error *err) MUST_CHECK;

struct member {
    const char *name;
    struct list argv, environment;
    uid_t uid;
    gid_t gid;
    int stop_signal;
    bool needs_low_port;
};

/*
 * Inside the stack's view: makes what is missing, and adds each `struct member` in starting order.
 */
int members_prepare(struct list *members, struct error *err) MUST_CHECK;
/* Returns its process, which is sent its stop signal if the caller dies. */
pid_t member_start(const struct member *member);
