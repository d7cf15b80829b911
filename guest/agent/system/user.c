#include "guest/agent/system/user.h"

#include <grp.h>
#include <linux/securebits.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "guest/agent/system/defaults.h"
#include "lib/alloc.h"
#include "lib/text.h"

static const char *const account_files[] = {USERS_FILE, GROUPS_FILE};

/* Caches the last lookup, until either file changes. */
static struct {
    char *query;
    struct user user;
    struct stat seen[COUNT(account_files)];
} cache;

static void invalidate_if_changed(void)
{
    for (size_t i = 0; i < COUNT(account_files); i++) {
        struct stat now = {0}, *seen = &cache.seen[i];

        stat(account_files[i], &now);
        if (now.st_ino != seen->st_ino || now.st_size != seen->st_size ||
            memcmp(&now.st_ctim, &seen->st_ctim, sizeof(now.st_ctim)) != 0)
            free(TAKE(cache.query));
        *seen = now;
    }
}

FILE *open_account_file(const char *path)
{
    FILE *file = fopen(path, "re");

    /* Without an initial seek, the C library asks the kernel for the offset at every line. */
    if (file)
        fseek(file, 0, SEEK_SET);
    return file;
}

int user_find(struct call *call, const char *name, struct user *user, struct error *err)
{
    name = name ?: defaults_get()->user;
    invalidate_if_changed();
    if (!text_equal(cache.query, name ?: "")) {
        AUTO_FCLOSE FILE *users = open_account_file(USERS_FILE);
        AUTO_FCLOSE FILE *groups = open_account_file(GROUPS_FILE);

        if (!user_read(name, users, groups, user)) {
            call->error_field = "user";
            return fail(err, EINVAL, "the sandbox has no user '%s'", name);
        }
        free(cache.query);
        cache.query = xstrdup(name ?: "");
        cache.user = *user;
    }
    *user = cache.user;
    return 0;
}

bool user_switch(const struct user *user)
{
    /* Changing the fsuid drops root's file capabilities, unless this bit is set at the time. */
    if (user->has_root_rights)
        prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP);
    setgroups(user->group_count, user->groups);
    setfsgid(user->gid);
    setfsuid(user->uid);
    if (user->has_root_rights)
        prctl(PR_SET_SECUREBITS, 0);
    return true;
}

void user_restore_root(const bool *switched UNUSED)
{
    setfsuid(0);
    setfsgid(0);
    setgroups(0, NULL);
}
