#include "services/snapshots/reader/path.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/text.h"
#include "schemas/guest.h"

#define MAX_LINKS 40
#define MAX_ACCOUNT_FILE_SIZE MIB(4)

bool user_can_access(const struct user *user, const struct file *file, unsigned access)
{
    unsigned shift = 0;

    if (!user || user->uid == 0)
        return true;
    for (size_t i = 0; i < user->group_count; i++)
        if (user->groups[i] == (gid_t)inode_gid(file->inode))
            shift = 3;
    if (user->uid == (uid_t)inode_uid(file->inode))
        shift = 6;
    return (file->inode.i_mode >> shift & access) == access;
}

int path_resolve(struct disk *disk, const struct user *user, const char *path, enum last_link last,
                 struct file *file, struct error *err)
{
    AUTO_FREE char *remaining = xstrdup(path);
    int links = 0;

    TRY(disk_read_inode(disk, EXT2_ROOT_INO, file, err));
    for (char *rest = remaining, *name; (name = strsep(&rest, "/"));) {
        AUTO_FREE char *target = NULL;
        struct file next = {0};

        if (!S_ISDIR(file->inode.i_mode))
            return fail_result(err, -ENOTDIR, "%s", path);
        if (!*name)
            continue;
        if (!user_can_access(user, file, X_OK))
            return fail_result(err, -EACCES, "%s", path);
        TRY(directory_lookup(file, name, &next, err));
        if (!next.number)
            return fail_result(err, -ENOENT, "%s", path);
        if (!S_ISLNK(next.inode.i_mode) || (!rest && last == KEEP_LINK)) {
            *file = next;
            continue;
        }
        if (++links > MAX_LINKS)
            return fail_result(err, -ELOOP, "%s", path);
        TRY(link_read(&next, &target, err));
        if (*target == '/')
            TRY(disk_read_inode(disk, EXT2_ROOT_INO, file, err));
        rest = xasprintf("%s%s%s", target, rest ? "/" : "", rest ?: "");
        free(remaining);
        remaining = rest;
    }
    return 0;
}

/*
 * Returns the file's length. As in a guest, an unreadable file counts as empty. The caller frees
 * `*text`.
 */
static size_t read_account_file(struct disk *disk, const char *path, char **text)
{
    AUTO_CONTENT ext2_file_t content = NULL;
    struct error err;
    struct file file;

    if (path_resolve(disk, NULL, path, FOLLOW_LINK, &file, &err) < 0 ||
        content_open(&file, &content, &err) < 0)
        return 0;

    size_t length;
    *text = xmalloc(MAX_ACCOUNT_FILE_SIZE);
    return content_read(content, 0, *text, MAX_ACCOUNT_FILE_SIZE, &length, &err) < 0 ? 0 : length;
}

static FILE *open_account_file(struct disk *disk, const char *path, char **text)
{
    size_t length = read_account_file(disk, path, text);

    return length ? fmemopen(*text, length, "r") : NULL;
}

/* Returns the template's default user, which the caller frees, or NULL if it has none. */
static char *template_user(struct disk *disk)
{
    AUTO_RECORD const struct defaults *defaults = NULL;
    AUTO_FREE char *text = NULL;
    size_t length = read_account_file(disk, DEFAULTS_FILE, &text);
    struct error err;

    if (!length ||
        record_decode(TYPE(defaults), (struct bytes){text, length}, NULL, &defaults, &err) < 0)
        return NULL;
    return xstrdup(defaults->user);
}

int session_set_path(struct session *session, const struct place *place, struct error *err)
{
    AUTO_FREE char *users_text = NULL;
    AUTO_FREE char *groups_text = NULL;
    AUTO_FCLOSE FILE *users = open_account_file(session->disk, USERS_FILE, &users_text);
    AUTO_FCLOSE FILE *groups = open_account_file(session->disk, GROUPS_FILE, &groups_text);
    AUTO_FREE char *user = xstrdup(place->user) ?: template_user(session->disk);

    session->error_field = "user";
    if (!user_read(user, users, groups, &session->user))
        return fail(err, EINVAL, "the snapshot has no user '%s'", user);
    session->error_field = "path";

    AUTO_FREE char *path = user_path(&session->user, place->path);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    if (strlen(path) >= sizeof(session->path))
        return fail_result(err, -ENAMETOOLONG, "%.200s", path);
    FORMAT(session->path, "%s", path);
    return 0;
}

int session_enter_child(struct session *session, size_t length, const char *name, struct error *err)
{
    if (length + 1 + strlen(name) >= sizeof(session->path))
        return fail_result(err, -ENAMETOOLONG, "%.200s", session->path);
    if (session->path[length - 1] == '/')
        length--;
    text_format(session->path + length, sizeof(session->path) - length, "/%s", name);
    return 0;
}
