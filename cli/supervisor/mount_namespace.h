/*
 * The mount namespace in which a local stack runs. Its directories are bind-mounted at fixed paths,
 * so that unprivileged services can reach them wherever they really are. The store is mounted only
 * in this namespace, so its mount goes away with the stack.
 */
#pragma once

#include "cli/supervisor/state_directory.h"
#include "lib/error.h"

#define MOUNT_ROOT "/run/berth"
#define MOUNTED_STATE MOUNT_ROOT "/state"
#define MOUNTED_CACHE MOUNT_ROOT "/cache"
#define MOUNTED_BIN MOUNT_ROOT "/bin"
#define MOUNTED_DATA MOUNT_ROOT "/share/berth"
#define MOUNTED_SECRETS MOUNTED_STATE "/" STATE_SECRETS

/* Enters a new namespace, mounts all of that, and points --state and --cache to the fixed paths. */
int mount_namespace_enter(struct error *err) MUST_CHECK;
/* Unmounts the store. Call it once every child has stopped. */
void mount_namespace_leave(void);
