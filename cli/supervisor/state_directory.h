/* A stack's state directory, and the view of it that the stack's processes have. */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

/*
 * The stack runs in a mount namespace of its own, where its directories are here. So its users
 * reach them wherever they really are, and the store's mount ends when the stack does.
 */
#define MOUNT_ROOT "/run/berth"
#define MOUNTED_STATE MOUNT_ROOT "/state"
#define MOUNTED_CACHE MOUNT_ROOT "/cache"
#define MOUNTED_BIN MOUNT_ROOT "/bin"

#define STATE_LOG "berth.log"
#define STATE_SECRETS "secrets"
#define STATE_DATABASE "postgres"
#define STATE_STORE "store"
#define MOUNTED_SECRETS MOUNTED_STATE "/" STATE_SECRETS

/* Makes the directory, or checks that it is a stack's, and makes the settings' paths absolute. */
int state_create(struct error *err) MUST_CHECK;
/* The same for one that must be there: -ENOENT otherwise. */
int state_find(struct error *err) MUST_CHECK;
/* For the caller to free. */
char *state_path(const char *name);

/* Marks the stack as running for as long as the caller lives. */
int state_lock(struct error *err) MUST_CHECK;
/* The process that has done so, or 0. */
pid_t state_supervisor_pid(void);

/* Enters the view, with the store mounted. */
int mount_namespace_enter(struct error *err) MUST_CHECK;
void mount_namespace_leave(void);
/* Makes a directory that only its owner, and as `mode` allows its group, can use. */
int state_make_directory(const char *path, uid_t owner, gid_t group, mode_t mode, struct error *err)
    MUST_CHECK;
int state_remove(struct error *err) MUST_CHECK;
