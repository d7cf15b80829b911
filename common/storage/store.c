#include "common/storage/store.h"

#include <fcntl.h>

#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"

char *store_path(const char *area, const char *id, const char *name)
{
    return xasprintf("%s/store/%s%s%s%s%s", setting_text(SETTING_STATE), area, id ? "/" : "",
                     id ?: "", name ? "/" : "", name ?: "");
}

int store_explain_failure(struct error *err)
{
    return err->code == ENOSPC ? fail_context(err, "the node's store is full") : failed(err);
}

bool store_has_snapshot(const char *snapshot_id)
{
    AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, snapshot_id, NULL);

    return file_exists(path);
}

int store_open_file(const char *snapshot_id, const char *name, int *fd, struct error *err)
{
    AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, snapshot_id, name);

    *fd = open(path, O_RDONLY | O_CLOEXEC);
    return *fd < 0 ? fail_errno(err, "%s", path) : 0;
}

int store_load_manifest_file(const char *path, const struct manifest **manifest, struct error *err)
{
    TRY(record_load(TYPE(manifest), path, manifest, err));
    if ((*manifest)->version > MANIFEST_VERSION)
        return fail(err, ENOTSUP,
                    "snapshot %s has format %ld, and this Berth reads up to %d; upgrade it",
                    (*manifest)->snapshot_id, (*manifest)->version, MANIFEST_VERSION);
    return 0;
}

int store_load_manifest(const char *snapshot_id, const struct manifest **manifest,
                        struct error *err)
{
    AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, snapshot_id, FILE_MANIFEST);

    return store_load_manifest_file(path, manifest, err);
}

static int remove_tree(void *path, struct error *err)
{
    return tree_remove(path, err);
}

int store_remove(const char *area, const char *id, struct error *err)
{
    AUTO_FREE char *path = store_path(area, id, NULL);

    return worker_run(remove_tree, path, err);
}
