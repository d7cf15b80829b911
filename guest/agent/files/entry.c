#include "guest/agent/files/entry.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "guest/agent/system/user.h"
#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/text.h"

/* Labels are extended attributes with E2B's prefix, so that programs written for E2B find them. */
#define LABEL_PREFIX "user.e2b."
/* ext4 holds all of a file's attributes in one block. */
#define MAX_LABELS_SIZE 4096
#define NAME_CACHE_MS 100

/* Caches the last lookup, because most files in a listing have the same owner. */
struct name_cache {
    id_t id;
    int64_t expires_at;
    char text[64];
};

static const char *read_user_name(FILE *file, id_t id)
{
    for (const struct passwd *user; (user = fgetpwent(file));)
        if (user->pw_uid == id)
            return user->pw_name;
    return NULL;
}

static const char *read_group_name(FILE *file, id_t id)
{
    for (const struct group *group; (group = fgetgrent(file));)
        if (group->gr_gid == id)
            return group->gr_name;
    return NULL;
}

static char *name_of(id_t id, struct name_cache *cache, const char *path,
                     const char *(*read_name)(FILE *, id_t))
{
    if (cache->id != id || now_ms() >= cache->expires_at) {
        AUTO_FCLOSE FILE *file = open_account_file(path);

        *cache = (struct name_cache){id, deadline_in(NAME_CACHE_MS)};
        FORMAT(cache->text, "%s", (file ? read_name(file, id) : NULL) ?: DECIMAL(id));
    }
    return xstrdup(cache->text);
}

static const char *own_string(struct entry *entry, char *text)
{
    list_add(&entry->strings, text);
    return text;
}

static void read_labels(const char *path, struct list *labels)
{
    char names[MAX_LABELS_SIZE], value[MAX_LABELS_SIZE];
    ssize_t size = listxattr(path, names, sizeof(names));

    for (const char *name = names; name < names + size; name += strlen(name) + 1) {
        const char *label = text_after(name, LABEL_PREFIX);
        ssize_t length = label ? getxattr(path, name, value, sizeof(value)) : -1;

        if (length >= 0)
            list_add_format(labels, "%s=%.*s", label, (int)length, value);
    }
}

static void add_details(struct entry *entry)
{
    static struct name_cache user, group;
    struct file_entry *record = &entry->record;
    struct stat status;

    record->owner = own_string(entry, name_of(record->uid, &user, USERS_FILE, read_user_name));
    record->group = own_string(entry, name_of(record->gid, &group, GROUPS_FILE, read_group_name));
    read_labels(record->path, &entry->labels);
    record->labels = list_array(&entry->labels);
    if (!S_ISLNK(record->mode) || stat(record->path, &status) < 0)
        return;
    record->final_path = own_string(entry, realpath(record->path, NULL));
    record->final_mode = status.st_mode;
}

int entry_read(struct entry *entry, const char *path, bool detailed, struct error *err)
{
    char target[PATH_MAX];
    struct stat status;

    if (lstat(path, &status) < 0)
        return fail_errno(err, "%s", path);

    ssize_t length = S_ISLNK(status.st_mode) ? readlink(path, target, sizeof(target)) : -1;
    entry->record = (struct file_entry){
        .path = path,
        .mode = status.st_mode,
        .size = status.st_size,
        .uid = status.st_uid,
        .gid = status.st_gid,
        .links = (int64_t)status.st_nlink,
        .modified_us = status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000,
        .target = length >= 0 ? own_string(entry, xstrndup(target, length)) : NULL,
    };
    if (detailed)
        add_details(entry);
    return 0;
}

void entry_done(struct entry *entry)
{
    list_done_owning(&entry->strings);
    list_done_owning(&entry->labels);
}

int labels_replace(int fd, const char *const *labels, struct error *err)
{
    char names[MAX_LABELS_SIZE];
    ssize_t size = flistxattr(fd, names, sizeof(names));

    for (const char *name = names; name < names + size; name += strlen(name) + 1)
        if (text_after(name, LABEL_PREFIX) && fremovexattr(fd, name) < 0)
            return fail_errno(err, "remove the attribute %s", name);
    for (; *labels; labels++) {
        int length = (int)strcspn(*labels, "=");
        AUTO_FREE char *name = xasprintf(LABEL_PREFIX "%.*s", length, *labels);
        const char *value = text_after(*labels + length, "=") ?: "";

        if (fsetxattr(fd, name, value, strlen(value), 0) < 0)
            return fail(err, EINVAL, "set the attribute %s: %m", name);
    }
    return 0;
}
