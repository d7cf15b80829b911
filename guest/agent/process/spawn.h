/* Starting one program as a user, in a session and a cgroup of its own. */
#pragma once

#include "guest/agent/process/cgroup.h"
#include "guest/agent/system/user.h"

/* The agent's ends are non-blocking; -1 where there is none. A terminal is the first output. */
struct spawned {
    pid_t pid;
    int input, outputs[2];
    int childs_outputs[2];
};

/* `call` holds the `process_start`. Returns once the program is running. */
int spawn(struct call *call, const struct user *user, const char *cwd, const struct cgroup *cgroup,
          struct spawned *spawned, struct error *err) MUST_CHECK;
