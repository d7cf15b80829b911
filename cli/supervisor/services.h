/* Which processes a local stack has, and what each is given. */
#pragma once

#include <sys/types.h>

#include "cli/supervisor/child.h"
#include "lib/error.h"
#include "lib/service/settings.h"

struct service {
    const char *name;
    enum program program;
    uid_t user;
};

/* Ends with a row of zeros. */
extern const struct service services[];

/* As opposed to the control plane. */
bool service_runs_on_node(const struct service *service);
/* Gives the node's services their directories, in the state directory and the cache. */
int services_make_node_directories(struct error *err) MUST_CHECK;

/*
 * Inside the stack's view: makes what is missing, and adds each `struct member` in starting order.
 */
int services_prepare(struct list *children, struct error *err) MUST_CHECK;
