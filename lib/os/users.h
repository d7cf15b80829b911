/*
 * Looks up a guest's users in its passwd and group files. The C library's lookup cannot be used
 * from a static program, or on a disk image.
 */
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
    bool has_root_rights; /* for file access */
};

/*
 * Looks up a user, and returns whether it exists. `name` is a name, a number or USER:GROUP. NULL
 * means the user named "user" if there is one, or else root. Pass NULL for a missing file.
 */
bool user_read(const char *name, FILE *users, FILE *groups, struct user *user);
/* Resolves a path against the user's home directory. The caller frees the result. */
char *user_path(const struct user *user, const char *path);
