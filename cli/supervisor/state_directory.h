/* A stack's state directory, and the view of it that the stack's processes have. */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

/*
 * The stack runs in a mount namespace of its own, where its directories are here. So its users
 * reach them wherever they really are, and the store's mount ends when the stack does.
 */
#define VIEW "/run/berth"
#define VIEW_STATE VIEW "/state"
#define VIEW_CACHE VIEW "/cache"
#define VIEW_BIN VIEW "/bin"

#define STATE_LOG "berth.log"
#define STATE_SECRETS "secrets"
#define STATE_DATABASE "postgres"
#define STATE_STORE "store"
#define VIEW_SECRETS VIEW_STATE "/" STATE_SECRETS

/* Makes the directory, or checks that it is a stack's, and makes the settings' paths absolute. */
int state_open(struct error *err) MUST_CHECK;
/* The same for one that must be there: -ENOENT otherwise. */
int state_find(struct error *err) MUST_CHECK;
/* For the caller to free. */
char *state_path(const char *name);

/* Marks the stack as running for as long as the caller lives. */
int state_lock(struct error *err) MUST_CHECK;
/* The process that has done so, or 0. */
pid_t state_holder(void);

/* Enters the view, with the store mounted. */
int state_enter(struct error *err) MUST_CHECK;
void state_leave(void);
/* Makes a directory that only its owner, and as `mode` allows its group, can use. */
int state_make_directory(const char *path, uid_t owner, gid_t group, mode_t mode, struct error *err)
    MUST_CHECK;
int state_remove(struct error *err) MUST_CHECK;
