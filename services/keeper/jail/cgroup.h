/*
 * A cgroup for each VM under one for the node: version 2, or version 1 where the host has only
 * that.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/error.h"

int cgroups_set_up(struct error *err) MUST_CHECK;
/* Removes the node's cgroups. No VMM may be running. */
void cgroups_remove_all(void);
/* What a container allows the node's VMs together; 0 if there is no limit. */
int64_t cgroups_memory_limit_mib(void);

/* Makes the VM's cgroup if need be, and gives it the limits for a guest of this size. */
int cgroup_set_limits(const char *vm_id, int64_t vcpu, int64_t memory_mib, struct error *err)
    MUST_CHECK;
/* Moves the caller in. */
int cgroup_enter(const char *vm_id, struct error *err) MUST_CHECK;
/* Whether the host's kernel killed the VMM for passing its memory limit. */
bool cgroup_ran_out_of_memory(const char *vm_id);
void cgroup_remove(const char *vm_id);
