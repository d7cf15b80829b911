/* Looks up the guest's users, and lets the agent access files with a user's permissions. */
#pragma once

#include <limits.h>

#include "guest/agent/call.h"
#include "lib/os/users.h"

#define AUTO_RESTORE_ROOT AUTO(user_restore_root)

/* Opens USERS_FILE or GROUPS_FILE. Returns NULL if it cannot be read. */
FILE *open_account_file(const char *path);
/* Looks up `name` as user_read does, except that NULL means the template's user if it has one. */
int user_find(struct call *call, const char *name, struct user *user, struct error *err) MUST_CHECK;

/*
 * Switches to the user's file permissions until the end of the scope, in which the fiber must not
 * wait: `AUTO_RESTORE_ROOT bool switched = user_switch(&user);`
 */
bool user_switch(const struct user *user);
void user_restore_root(const bool *switched);
