/* Turning a child of the keeper into a confined VMM. */
#pragma once

#include <sys/types.h>

#include "lib/error.h"
#include "schemas/codec/record.h"

/* Returns only if it fails. Standard output and error must be the console already. */
int jail_exec(const struct keeper_launch *request, struct error *err);
/* For another child, which it leaves inside the jail of the VMM with that process id. */
int jail_attach_snapshot(pid_t vmm, const struct keeper_furnish *request, struct error *err)
    MUST_CHECK;
/* Opens a directory within the VM's own in the store, following no link. */
int jail_open_vm_directory(const char *vm_id, const char *name, struct error *err) MUST_CHECK;
