#include "cli/supervisor/state_directory.h"

#include <btrfsutil.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"

/* This file contains the version of the directory's layout. A running supervisor locks it. */
#define MARKER_FILE "berth-state"
#define LAYOUT_VERSION "1"

static const enum setting file_settings[] = {SETTING_UPSTREAM_CA, SETTING_TLS_CERT,
                                             SETTING_TLS_KEY};

char *state_path(const char *name)
{
    return xasprintf("%s/%s", setting_text(SETTING_STATE), name);
}

static int make_absolute(enum setting setting, struct error *err)
{
    static char absolute[SETTING_COUNT][PATH_MAX];
    AUTO_FREE char *given = xstrdup(setting_text(setting));

    if (!realpath(given, absolute[setting]))
        return fail_errno(err, "%s", given);
    setting_override(setting, absolute[setting]);
    return 0;
}

/* Keeps symbolic links, because renewing a certificate often points one at a new file. */
static int make_file_absolute(enum setting setting, struct error *err)
{
    const char *given = setting_text(setting);
    AUTO_FREE char *directory = get_current_dir_name();

    if (access(given, R_OK) < 0)
        return fail_errno(err, "--%s %s", setting_rows[setting].flag, given);
    if (given[0] != '/' && directory)
        setting_take(setting, xasprintf("%s/%s", directory, given));
    return 0;
}

int state_find(struct error *err)
{
    AUTO_FREE char *marker = state_path(MARKER_FILE);
    AUTO_FREE char *version = file_read_line(marker);

    if (!version)
        return fail(err, ENOENT, "%s holds no stack; name one with --state",
                    setting_text(SETTING_STATE));
    if (!text_equal(version, LAYOUT_VERSION))
        return fail(err, ENOTSUP, "%s was made by a newer Berth; upgrade this one",
                    setting_text(SETTING_STATE));
    return make_absolute(SETTING_STATE, err);
}

int state_create(struct error *err)
{
    const char *state = setting_text(SETTING_STATE);
    AUTO_FREE char *marker = state_path(MARKER_FILE);
    AUTO_OWNING_LIST struct list names = {0};

    TRY(directory_make(setting_text(SETTING_CACHE), 0755, err));
    TRY(make_absolute(SETTING_CACHE, err));
    for (size_t i = 0; i < COUNT(file_settings); i++)
        if (setting_given(file_settings[i]))
            TRY(make_file_absolute(file_settings[i], err));
    TRY(directory_make_durably(state, 0755, err));
    if (file_exists(marker))
        return state_find(err);

    /*
     * `berth down --purge` removes the whole directory, so it must not contain anyone else's files.
     */
    TRY(directory_list(state, &names, err));
    bool is_empty =
        names.count == 0 || (names.count == 1 && text_equal(names.items[0], "lost+found"));
    if (!is_empty)
        return fail(err, ENOTEMPTY, "%s holds other files; give --state a new or empty directory",
                    state);
    TRY(state_make_directory(state, 0, 0, 0755, err));
    TRY(file_replace_durably(marker, (struct bytes){LAYOUT_VERSION "\n", sizeof(LAYOUT_VERSION)},
                             0600, err));
    return state_find(err);
}

int state_lock(struct error *err)
{
    AUTO_FREE char *marker = state_path(MARKER_FILE);
    int fd = open(marker, O_RDWR | O_CLOEXEC);

    if (fd < 0 || fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return fail(err, EBUSY, "the stack in %s is running already", setting_text(SETTING_STATE));
    return 0;
}

pid_t state_supervisor_pid(void)
{
    AUTO_FREE char *marker = state_path(MARKER_FILE);
    AUTO_CLOSE int fd = open(marker, O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};

    return fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

int state_make_directory(const char *path, uid_t owner, gid_t group, mode_t mode, struct error *err)
{
    TRY(directory_make(path, 0755, err));
    return chown(path, owner, group) < 0 || chmod(path, mode) < 0 ? fail_errno(err, "%s", path) : 0;
}

int state_remove(struct error *err)
{
    AUTO_FREE char *snapshots = store_path(STORE_SNAPSHOTS, NULL, NULL);
    AUTO_OWNING_LIST struct list names = {0};

    /*
     * Subvolumes are visible here only if the store is directly on btrfs, rather than in an image.
     */
    if (file_exists(snapshots))
        TRY(directory_list(snapshots, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, names.items[i], NULL);

        if (btrfs_util_delete_subvolume(path, 0) != BTRFS_UTIL_OK)
            return fail_errno(err, "remove %s", path);
    }
    /* A directory that is a mount point can only be emptied. */
    int result = tree_remove(setting_text(SETTING_STATE), err);
    return result == -EBUSY ? 0 : result;
}
