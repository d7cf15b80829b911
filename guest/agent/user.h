/* The guest's users, read from its files: a static program has no name service. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "guest/agent/server.h"

#define MOST_GROUPS 64
#define AUTO_ACT AUTO(user_stop_acting)

struct user {
    char name[64];
    char home[256];
    char shell[128];
    uid_t uid;
    gid_t gid;
    gid_t groups[MOST_GROUPS];
    size_t group_count;
};

/* `name` may be a number. NULL is `user` if the guest has one, and otherwise root. */
int user_find(struct call *call, const char *name, struct user *user, struct error *err) MUST_CHECK;
/* An absolute path, for the caller to free. */
char *user_path(const struct user *user, const char *path);

/*
 * Gives the agent the user's rights over files until the end of the scope, in which it must not
 * wait: `AUTO_ACT bool acting = user_act_as(&user);`
 */
bool user_act_as(const struct user *user);
void user_stop_acting(const bool *acting);
