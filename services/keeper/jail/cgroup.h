/*
 * Resource limits. Each VM has its own cgroup, under one for the whole node. Uses cgroup v2, or v1
 * if the host has only that.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/error.h"

/* Creates the node's cgroup, and enables the controllers that VMs need. */
int cgroups_set_up(struct error *err) MUST_CHECK;
/* Removes the node's cgroups. No VMM may be running. */
void cgroups_remove_all(void);
/* Signals every VMM that the caller's PID namespace can see. */
void cgroups_signal_all(int signal);
/* Returns the memory limit of the keeper's container, which all VMs share, or 0 if it has none. */
int64_t cgroups_memory_limit_mib(void);

/* Creates the VM's cgroup if necessary, and sets its limits for a guest of this size. */
int cgroup_set_limits(const char *vm_id, int64_t vcpu, int64_t memory_mib, struct error *err)
    MUST_CHECK;
/* Moves the calling process, which must have one thread, into the VM's cgroup. */
int cgroup_enter(const char *vm_id, struct error *err) MUST_CHECK;
/* Whether the host's kernel killed the VMM for passing its memory limit. */
bool cgroup_ran_out_of_memory(const char *vm_id);
/* Removes the cgroup of a VMM that has exited. A failure is logged. */
void cgroup_remove(const char *vm_id);
