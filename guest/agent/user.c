#include "guest/agent/user.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define DEFAULT_USER "user"

static const char *const account_files[] = {"/etc/passwd", "/etc/group"};

/* The last answer, good for as long as neither file changes. */
static struct {
    char *asked;
    struct user user;
    struct stat seen[COUNT(account_files)];
} remembered;

static void forget_if_changed(void)
{
    for (size_t i = 0; i < COUNT(account_files); i++) {
        struct stat now = {0}, *seen = &remembered.seen[i];

        stat(account_files[i], &now);
        if (now.st_ino != seen->st_ino || now.st_size != seen->st_size ||
            memcmp(&now.st_ctim, &seen->st_ctim, sizeof(now.st_ctim)) != 0)
            free(TAKE(remembered.asked));
        *seen = now;
    }
}

static void read_groups(struct user *user)
{
    AUTO_FCLOSE FILE *file = fopen("/etc/group", "re");

    user->groups[user->group_count++] = user->gid;
    for (struct group *group; file && (group = fgetgrent(file));)
        for (char **member = group->gr_mem; *member; member++)
            if (text_equal(*member, user->name) && user->group_count < MOST_GROUPS)
                user->groups[user->group_count++] = group->gr_gid;
}

static bool read_user(const char *name, struct user *user)
{
    AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");
    int64_t number = text_equal(name, "root") ? 0 : -1;

    text_to_integer(name, 0, INT32_MAX, &number);
    *user = (struct user){.home = "/", .shell = "/bin/sh", .uid = number, .gid = number};
    FORMAT(user->name, "%s", name);
    for (struct passwd *entry; file && (entry = fgetpwent(file));) {
        if (!text_equal(entry->pw_name, name) && entry->pw_uid != number)
            continue;
        FORMAT(user->name, "%s", entry->pw_name);
        FORMAT(user->home, "%s", entry->pw_dir);
        FORMAT(user->shell, "%s", entry->pw_shell);
        user->uid = entry->pw_uid;
        user->gid = entry->pw_gid;
        read_groups(user);
        return true;
    }
    return number >= 0;
}

int user_find(struct call *call, const char *name, struct user *user, struct error *err)
{
    forget_if_changed();
    if (!text_equal(remembered.asked, name ?: "")) {
        if (!read_user(name ?: DEFAULT_USER, user) && (name || !read_user("root", user))) {
            call->faulty_field = "user";
            return fail(err, EINVAL, "the sandbox has no user '%s'", name);
        }
        free(remembered.asked);
        remembered.asked = xstrdup(name ?: "");
        remembered.user = *user;
    }
    *user = remembered.user;
    return 0;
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

bool user_act_as(const struct user *user)
{
    setgroups(user->group_count, user->groups);
    setfsgid(user->gid);
    setfsuid(user->uid);
    return true;
}

void user_stop_acting(const bool *acting UNUSED)
{
    setfsuid(0);
    setfsgid(0);
    setgroups(0, NULL);
}
