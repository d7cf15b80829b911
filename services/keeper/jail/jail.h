/*
 * Turns a child of the keeper into a confined VMM, with its own user, root directory, namespaces
 * and cgroup.
 */
#pragma once

#include <sys/mount.h>
#include <sys/types.h>

#include "lib/error.h"
#include "schemas/codec/record.h"

#define JAIL_DATA_MOUNT_FLAGS (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)

/*
 * Confines the calling process and executes the VMM. Returns only on failure. Standard output and
 * standard error must already be connected to the console. `lazy_mount` is the mount from
 * file_server_start, or -1.
 */
int jail_exec(const struct keeper_launch *request, int lazy_mount, struct error *err);
/*
 * Mounts a snapshot in the jail of a running VMM, and sets the VMM's limits. Call it in a child
 * process, because it leaves the caller inside the jail.
 */
int jail_attach_snapshot(pid_t vmm, const struct keeper_furnish *request, struct error *err)
    MUST_CHECK;
/* Opens the directory `name` under a VM's directory in the store, without following links. */
int jail_open_vm_directory(const char *vm_id, const char *name, int *fd, struct error *err)
    MUST_CHECK;
