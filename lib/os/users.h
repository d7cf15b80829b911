/* A guest's users, read from its files: a static program, or a disk image, has no name service. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define USERS_FILE "/etc/passwd"
#define GROUPS_FILE "/etc/group"
#define MAX_GROUPS 64

struct user {
    char name[64];
    char home[256];
    char shell[128];
    uid_t uid;
    gid_t gid;
    gid_t groups[MAX_GROUPS];
    size_t group_count;
    bool has_root_rights; /* over files */
};

/*
 * Returns whether there is such a user. `name` may be a number, or USER:GROUP; NULL is `user` if
 * the guest has one, and otherwise root. A file that is missing is NULL.
 */
bool user_read(const char *name, FILE *users, FILE *groups, struct user *user);
/* An absolute path, for the caller to free. */
char *user_path(const struct user *user, const char *path);
