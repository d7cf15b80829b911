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

FILE *open_accounts(const char *path)
{
    FILE *file = fopen(path, "re");

    /* The C library asks the kernel for the offset at every line, unless a seek has told it. */
    if (file)
        fseek(file, 0, SEEK_SET);
    return file;
}

int user_find(struct call *call, const char *name, struct user *user, struct error *err)
{
    name = name ?: defaults_get()->user;
    forget_if_changed();
    if (!text_equal(remembered.asked, name ?: "")) {
        AUTO_FCLOSE FILE *users = open_accounts(USERS_FILE);
        AUTO_FCLOSE FILE *groups = open_accounts(GROUPS_FILE);

        if (!user_read(name, users, groups, user)) {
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

bool user_act_as(const struct user *user)
{
    /* Changing the user for files drops root's rights over them, unless this is set meanwhile. */
    if (user->has_root_rights)
        prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP);
    setgroups(user->group_count, user->groups);
    setfsgid(user->gid);
    setfsuid(user->uid);
    if (user->has_root_rights)
        prctl(PR_SET_SECUREBITS, 0);
    return true;
}

void user_stop_acting(const bool *acting UNUSED)
{
    setfsuid(0);
    setfsgid(0);
    setgroups(0, NULL);
}
