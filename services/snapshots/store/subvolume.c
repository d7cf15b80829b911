#include "services/snapshots/store/subvolume.h"

#include <btrfsutil.h>
#include <fcntl.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/id.h"
#include "lib/os/file.h"
#include "lib/text.h"

/* Starts the name of a subvolume that is being filled or emptied. No snapshot id starts with it. */
#define UNSEALED_PREFIX "."

/* Each call gives a new path, so that two attempts at one snapshot cannot meet. */
static char *unsealed_path(const char *snapshot_id)
{
    AUTO_FREE char *name = xasprintf(UNSEALED_PREFIX "%s%s", snapshot_id, id_new(".").text);

    return store_path(STORE_SNAPSHOTS, name, NULL);
}

/* Only root may delete a subvolume directly, but its owner may empty it and then remove it. */
int subvolume_discard(const char *path, struct error *err)
{
    if (file_exists(path) && btrfs_util_set_subvolume_read_only(path, false) != BTRFS_UTIL_OK)
        return fail_errno(err, "unseal %s", path);
    return tree_remove(path, err);
}

static int flush_files(const char *directory, struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};

    TRY(directory_list(directory, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", directory, (char *)names.items[i]);

        TRY(file_flush(path, err));
    }
    return 0;
}

int subvolume_begin(const char *snapshot_id, char **path, struct error *err)
{
    *path = unsealed_path(snapshot_id);
    if (btrfs_util_create_subvolume(*path, 0, NULL, NULL) != BTRFS_UTIL_OK)
        return fail_errno(err, "make the subvolume %s", *path);
    return 0;
}

int subvolume_seal(const char *path, const char *snapshot_id, struct error *err)
{
    AUTO_FREE char *snapshots = store_path(STORE_SNAPSHOTS, NULL, NULL);
    AUTO_FREE char *sealed = store_path(STORE_SNAPSHOTS, snapshot_id, NULL);

    if (btrfs_util_set_subvolume_read_only(path, true) != BTRFS_UTIL_OK)
        return fail_errno(err, "seal %s", sealed);
    /* Sealing commits cloned data, but not written data that is still in the page cache. */
    TRY(flush_files(path, err));
    if (renameat2(AT_FDCWD, path, AT_FDCWD, sealed, RENAME_NOREPLACE) < 0 && errno != EEXIST)
        return fail_errno(err, "seal %s", sealed);
    return file_flush(snapshots, err);
}

int subvolume_create(const char *snapshot_id, subvolume_filler *fill, const void *argument,
                     struct error *err)
{
    AUTO_FREE char *path = NULL;
    struct error cleanup_err;

    if (store_has_snapshot(snapshot_id))
        return 0;
    if (subvolume_begin(snapshot_id, &path, err) == 0 && fill(path, argument, err) == 0 &&
        subvolume_seal(path, snapshot_id, err) == 0)
        return subvolume_discard(path, err);
    if (subvolume_discard(path, &cleanup_err) < 0)
        error_prefix(err, "%s, after", cleanup_err.message);
    return store_explain_failure(err);
}

int subvolume_remove(const char *snapshot_id, struct error *err)
{
    AUTO_FREE char *unsealed = unsealed_path(snapshot_id);
    AUTO_FREE char *sealed = store_path(STORE_SNAPSHOTS, snapshot_id, NULL);

    if (rename(sealed, unsealed) < 0 && errno != ENOENT)
        return fail_errno(err, "remove %s", sealed);
    return subvolume_discard(unsealed, err);
}

int subvolumes_set_up(struct error *err)
{
    AUTO_FREE char *snapshots = store_path(STORE_SNAPSHOTS, NULL, NULL);
    AUTO_OWNING_LIST struct list names = {0};

    for (const char *const *area = TEXTS(STORE_SNAPSHOTS, STORE_INCOMING, STORE_VMS); *area;
         area++) {
        AUTO_FREE char *path = store_path(*area, NULL, NULL);

        TRY(directory_make(path, 0700, err));
    }
    TRY(directory_list(snapshots, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, names.items[i], NULL);

        if (text_after(names.items[i], UNSEALED_PREFIX))
            TRY(subvolume_discard(path, err));
    }
    return 0;
}
