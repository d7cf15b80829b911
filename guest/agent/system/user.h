/* Finding the guest's users, and acting as one. */
#pragma once

#include <limits.h>

#include "guest/agent/server.h"
#include "lib/os/users.h"

#define AUTO_ACT AUTO(user_stop_acting)

/* USERS_FILE or GROUPS_FILE; NULL if it cannot be read. */
FILE *open_accounts(const char *path);
/* `name` as for user_read, but NULL is the template's user if it names one. */
int user_find(struct call *call, const char *name, struct user *user, struct error *err) MUST_CHECK;

/*
 * Gives the agent the user's rights over files until the end of the scope, in which it must not
 * wait: `AUTO_ACT bool acting = user_act_as(&user);`
 */
bool user_act_as(const struct user *user);
void user_stop_acting(const bool *acting);
