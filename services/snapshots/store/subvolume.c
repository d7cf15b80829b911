#include "services/snapshots/store/subvolume.h"

#include <btrfsutil.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

/* Starts the name of a subvolume that is being filled or emptied. No snapshot id starts with it. */
#define UNSEALED_PREFIX "."

static char *unsealed_path(const char *snapshot_id)
{
    char name[160];

    return store_path(STORE_SNAPSHOTS, FORMAT(name, UNSEALED_PREFIX "%s", snapshot_id), NULL);
}

/* Only root may delete a subvolume directly, but its owner may empty it and then remove it. */
static int remove_unsealed(const char *path, struct error *err)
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

static int fill_and_seal(const char *unsealed, const char *sealed, subvolume_filler *fill,
                         const void *argument, struct error *err)
{
    if (btrfs_util_create_subvolume(unsealed, 0, NULL, NULL) != BTRFS_UTIL_OK)
        return fail_errno(err, "make the subvolume %s", unsealed);
    TRY(fill(unsealed, argument, err));
    if (btrfs_util_set_subvolume_read_only(unsealed, true) != BTRFS_UTIL_OK)
        return fail_errno(err, "seal %s", sealed);
    /* Sealing commits cloned data, but not written data that is still in the page cache. */
    TRY(flush_files(unsealed, err));
    if (rename(unsealed, sealed) < 0)
        return fail_errno(err, "seal %s", sealed);

    AUTO_FREE char *snapshots = store_path(STORE_SNAPSHOTS, NULL, NULL);
    return file_flush(snapshots, err);
}

int subvolume_create(const char *snapshot_id, subvolume_filler *fill, const void *argument,
                     struct error *err)
{
    AUTO_FREE char *unsealed = unsealed_path(snapshot_id);
    AUTO_FREE char *sealed = store_path(STORE_SNAPSHOTS, snapshot_id, NULL);
    struct error cleanup_err;

    if (file_exists(sealed))
        return 0;
    TRY(remove_unsealed(unsealed, err));
    if (fill_and_seal(unsealed, sealed, fill, argument, err) == 0)
        return 0;
    if (remove_unsealed(unsealed, &cleanup_err) < 0)
        error_prefix(err, "%s, after", cleanup_err.message);
    return err->code == ENOSPC ? fail_context(err, "the node's store is full") : failed(err);
}

int subvolume_remove(const char *snapshot_id, struct error *err)
{
    AUTO_FREE char *unsealed = unsealed_path(snapshot_id);
    AUTO_FREE char *sealed = store_path(STORE_SNAPSHOTS, snapshot_id, NULL);

    if (rename(sealed, unsealed) < 0 && errno != ENOENT)
        return fail_errno(err, "remove %s", sealed);
    return remove_unsealed(unsealed, err);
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
            TRY(remove_unsealed(path, err));
    }
    return 0;
}
