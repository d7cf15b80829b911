#include "cli/files/merge.h"

#include <stdio.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/os/file.h"

enum pass { CHECK, MOVE };

static int merge(enum pass pass, const char *from, const char *to, struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};
    struct stat new, old;

    if (lstat(from, &new) < 0)
        return fail_errno(err, "%s", from);

    bool exists = lstat(to, &old) == 0;
    if (exists && S_ISDIR(old.st_mode) != S_ISDIR(new.st_mode))
        return fail(err, EEXIST, "%s already exists and is %s directory", to,
                    S_ISDIR(old.st_mode) ? "a" : "not a");
    if (!exists || !S_ISDIR(old.st_mode))
        return pass == MOVE && rename(from, to) < 0 ? fail_errno(err, "%s", to) : 0;

    /* An earlier copy may have left the directory read-only. */
    if (access(to, W_OK | X_OK) < 0 &&
        (old.st_uid != geteuid() || (pass == MOVE && chmod(to, old.st_mode | S_IRWXU) < 0)))
        return fail_errno(err, "%s", to);
    TRY(directory_list(from, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child_from = xasprintf("%s/%s", from, (char *)names.items[i]);
        AUTO_FREE char *child_to = xasprintf("%s/%s", to, (char *)names.items[i]);

        TRY(merge(pass, child_from, child_to, err));
    }
    return 0;
}

int tree_merge(const char *from, const char *to, struct error *err)
{
    TRY(merge(CHECK, from, to, err));
    return merge(MOVE, from, to, err);
}
