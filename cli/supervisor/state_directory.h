/* The state directory (--state), in which a stack keeps its database, secrets, store and log. */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

#define STATE_LOG "berth.log"
#define STATE_SECRETS "secrets"
#define STATE_DATABASE "postgres"
#define STATE_STORE "store"
#define STATE_OBJECTS "objects"

/*
 * Creates the directory, or checks that it belongs to a stack. Makes the settings' paths absolute.
 */
int state_create(struct error *err) MUST_CHECK;
/*
 * Checks that the directory belongs to a stack, and makes its path absolute. Fails with -ENOENT if
 * there is no stack.
 */
int state_find(struct error *err) MUST_CHECK;
/* Returns the path of a file in the directory. The caller frees it. */
char *state_path(const char *name);

/* Takes the lock that marks the stack as running. It is released when this process exits. */
int state_lock(struct error *err) MUST_CHECK;
/* Returns the process that has that lock, or 0 if the stack is not running. */
pid_t state_supervisor_pid(void);

/* Creates a directory if it is missing, and sets its owner, group and mode. */
int state_make_directory(const char *path, uid_t owner, gid_t group, mode_t mode, struct error *err)
    MUST_CHECK;
/* Removes the directory with everything in it. The stack must not be running. */
int state_remove(struct error *err) MUST_CHECK;
