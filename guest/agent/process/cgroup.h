/*
 * Gives each command its own cgroup, so that its whole process tree can be killed. Their common
 * parent limits memory and processes to a little less than the guest has, to leave room for the
 * agent.
 */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

struct cgroup;

/* `unit` is the top-level cgroup that systemd has delegated to the agent, or NULL. */
int cgroups_set_up(const char *unit, struct error *err) MUST_CHECK;
/*
 * Freezes or thaws the processes of all commands, and those that systemd or a container engine
 * keeps in cgroups of its own. Unlike SIGSTOP, their parents cannot see this.
 */
int cgroups_set_frozen(bool frozen, struct error *err) MUST_CHECK;

/* Returns true if no command, and no process that a command started, is running. */
bool cgroups_are_empty(void);

/*
 * Gets an empty cgroup. They are reused, because creating one costs more than starting a program.
 */
int cgroup_acquire(struct cgroup **acquired, struct error *err) MUST_CHECK;
/* Processes that are still in the cgroup keep running. Accepts NULL. */
void cgroup_release(struct cgroup *cgroup);

/*
 * Moves the calling process into the cgroup. Returns 0, or -1 and sets errno. This is safe in a
 * child that shares the agent's memory.
 */
int cgroup_join(const struct cgroup *cgroup);
bool cgroup_is_empty(struct cgroup *cgroup);
int cgroup_kill(const struct cgroup *cgroup, struct error *err) MUST_CHECK;
/* Returns whether the OOM killer has killed a process in the cgroup since the previous call. */
bool cgroup_ran_out_of_memory(struct cgroup *cgroup);
