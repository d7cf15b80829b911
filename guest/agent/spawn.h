/* Starting one program as a user, in a session and a cgroup of its own. */
#pragma once

#include "guest/agent/cgroup.h"
#include "guest/agent/user.h"

/* The agent's ends, non-blocking; -1 where there is none. A terminal is `input` and `output`. */
struct spawned {
    pid_t pid;
    int input, output, errors;
};

/* `call` holds the `process_start`. Returns once the program is running. */
int spawn(struct call *call, const struct user *user, const char *cwd, const struct cgroup *cgroup,
          struct spawned *spawned, struct error *err) MUST_CHECK;
