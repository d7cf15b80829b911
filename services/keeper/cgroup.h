/*
 * A cgroup for each VM under one for the node: version 2, or version 1 where the host has only
 * that.
 */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "schemas/record.h"

int cgroups_set_up(struct error *err) MUST_CHECK;
/* Removes the node's cgroups. No VMM may be running. */
void cgroups_sweep(void);

/* Makes the VM's cgroup, with its limits, and moves the caller in. */
int cgroup_enter(const struct keeper_launch *request, struct error *err) MUST_CHECK;
/* Whether the host's kernel killed the VMM for passing its memory limit. */
bool cgroup_ran_out_of_memory(const char *vm_id);
void cgroup_remove(const char *vm_id);
