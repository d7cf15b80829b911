/* Starts a program as a given user, in its own session and cgroup. */
#pragma once

#include "guest/agent/process/cgroup.h"
#include "guest/agent/system/user.h"

/*
 * The agent's descriptors are non-blocking, or -1 if absent. A terminal uses only the first output.
 */
struct spawned {
    pid_t pid;
    pid_t session; /* also the process group that it starts in */
    int input, outputs[2];
    int child_outputs[2];
};

/* Starts the program in the call's `process_start`, and returns once it has been executed. */
int spawn(struct call *call, const struct user *user, const char *cwd, const struct cgroup *cgroup,
          struct spawned *spawned, struct error *err) MUST_CHECK;
