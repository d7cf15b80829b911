/* The processes of a local stack: how each is set up and run. */
#pragma once

#include <sys/types.h>

#include "lib/error.h"
#include "lib/list.h"

struct member {
    const char *name;
    struct list argv, environment;
    uid_t uid;
    gid_t gid;
    int stop_signal;
};

/*
 * Inside the stack's view: makes what is missing, and adds each `struct member` in starting order.
 */
int members_prepare(struct list *members, struct error *err) MUST_CHECK;
/* Returns its process, which is sent its stop signal if the caller dies. */
pid_t member_start(const struct member *member);
