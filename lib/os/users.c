#include "lib/os/users.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define DEFAULT_USER "user"

static void read_groups(FILE *file, struct user *user)
{
    user->groups[user->group_count++] = user->gid;
    for (struct group *group; file && (group = fgetgrent(file));)
        for (char **member = group->gr_mem; *member; member++)
            if (text_equal(*member, user->name) && user->group_count < MAX_GROUPS)
                user->groups[user->group_count++] = group->gr_gid;
}

static bool read_user(const char *name, FILE *users, FILE *groups, struct user *user)
{
    int64_t number = text_equal(name, "root") ? 0 : -1;

    text_to_integer(name, 0, INT32_MAX, &number);
    *user = (struct user){.home = "/", .shell = "/bin/sh", .uid = number, .gid = number};
    FORMAT(user->name, "%s", name);
    for (struct passwd *entry; users && (entry = fgetpwent(users));) {
        if (!text_equal(entry->pw_name, name) && entry->pw_uid != number)
            continue;
        FORMAT(user->name, "%s", entry->pw_name);
        FORMAT(user->home, "%s", entry->pw_dir);
        FORMAT(user->shell, "%s", entry->pw_shell);
        user->uid = entry->pw_uid;
        user->gid = entry->pw_gid;
        read_groups(groups, user);
        return true;
    }
    return number >= 0;
}

/* Reads USER:GROUP. As in Docker, that becomes the user's only group. */
static bool read_with_group(const char *name, FILE *users, FILE *groups, struct user *user)
{
    AUTO_FREE char *user_name = xstrndup(name, strcspn(name, ":"));
    const char *group_name = name + strlen(user_name) + 1;
    int64_t number = -1;

    text_to_integer(group_name, 0, INT32_MAX, &number);
    for (struct group *group; number < 0 && groups && (group = fgetgrent(groups));)
        if (text_equal(group->gr_name, group_name))
            number = group->gr_gid;
    if (number < 0 || !read_user(user_name, users, NULL, user))
        return false;
    user->gid = user->groups[0] = number;
    return true;
}

bool user_read(const char *name, FILE *users, FILE *groups, struct user *user)
{
    if (name && strchr(name, ':'))
        return read_with_group(name, users, groups, user);

    bool found = read_user(name ?: DEFAULT_USER, users, groups, user);

    if (found || name)
        return found;
    if (users && fseek(users, 0, SEEK_SET) < 0)
        users = NULL;
    return read_user("root", users, groups, user);
}

char *user_path(const struct user *user, const char *path)
{
    if (path[0] == '/')
        return xstrdup(path);
    if (!*path || text_equal(path, "~") || text_equal(path, "."))
        return xstrdup(user->home);
    return xasprintf("%s/%s", text_equal(user->home, "/") ? "" : user->home,
                     text_after(path, "~/") ?: text_after(path, "./") ?: path);
}
