#include "services/snapshots/store/subvolume.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include <btrfsutil.h>

/* Before the name of a subvolume that is being filled or emptied. No id has it. */
#define UNSEALED "."

static char *draft_path(const char *snapshot_id)
{
    char name[160];

    return store_path(STORE_SNAPSHOTS, FORMAT(name, UNSEALED "%s", snapshot_id), NULL);
}

/* Only root may delete a subvolume outright, but its owner may empty and remove it. */
static int remove_draft(const char *path, struct error *err)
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

static int fill_and_seal(const char *draft, const char *sealed, subvolume_filler *fill,
                         const void *argument, struct error *err)
{
    if (btrfs_util_create_subvolume(draft, 0, NULL, NULL) != BTRFS_UTIL_OK)
        return fail_errno(err, "make the subvolume %s", draft);
    TRY(fill(draft, argument, err));
    if (btrfs_util_set_subvolume_read_only(draft, true) != BTRFS_UTIL_OK)
        return fail_errno(err, "seal %s", sealed);
    /* That has committed what was cloned, but not what was written and is still in memory. */
    TRY(flush_files(draft, err));
    if (rename(draft, sealed) < 0)
        return fail_errno(err, "seal %s", sealed);

    AUTO_FREE char *snapshots = store_path(STORE_SNAPSHOTS, NULL, NULL);
    return file_flush(snapshots, err);
}

int subvolume_make(const char *snapshot_id, subvolume_filler *fill, const void *argument,
                   struct error *err)
{
    AUTO_FREE char *draft = draft_path(snapshot_id);
    AUTO_FREE char *sealed = store_path(STORE_SNAPSHOTS, snapshot_id, NULL);
    struct error untidy;

    if (file_exists(sealed))
        return 0;
    TRY(remove_draft(draft, err));
    if (fill_and_seal(draft, sealed, fill, argument, err) == 0)
        return 0;
    if (remove_draft(draft, &untidy) < 0)
        error_prefix(err, "%s, after", untidy.message);
    return err->code == ENOSPC ? fail_context(err, "the node's store is full") : failed(err);
}

int subvolume_remove(const char *snapshot_id, struct error *err)
{
    AUTO_FREE char *draft = draft_path(snapshot_id);
    AUTO_FREE char *sealed = store_path(STORE_SNAPSHOTS, snapshot_id, NULL);

    if (rename(sealed, draft) < 0 && errno != ENOENT)
        return fail_errno(err, "remove %s", sealed);
    return remove_draft(draft, err);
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

        if (text_after(names.items[i], UNSEALED))
            TRY(remove_draft(path, err));
    }
    return 0;
}
