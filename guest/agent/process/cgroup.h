/*
 * A cgroup for each command, so that its whole tree can be ended. Together they are kept short of
 * the guest's memory and process table, which leaves room for the agent.
 */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

struct cgroup;

int cgroups_set_up(struct error *err) MUST_CHECK;
/* Stops or restarts the processes of all commands, as SIGSTOP would but unknown to their parents.
 */
int cgroups_set_frozen(bool frozen, struct error *err) MUST_CHECK;

/* Whether no command, and nothing that one has started, is running. */
bool cgroups_are_empty(void);

/* An empty one. They are reused, since making one costs more than starting a small program. */
int cgroup_acquire(struct cgroup **acquired, struct error *err) MUST_CHECK;
/* What still runs in it runs on. NULL is fine. */
void cgroup_release(struct cgroup *cgroup);

/* Moves the caller in. Safe in a child that shares the agent's memory. */
int cgroup_join(const struct cgroup *cgroup);
bool cgroup_is_empty(struct cgroup *cgroup);
int cgroup_kill(const struct cgroup *cgroup, struct error *err) MUST_CHECK;
/* Whether the kernel has killed anything in it for memory since this was last asked. */
bool cgroup_ran_out_of_memory(struct cgroup *cgroup);
