#include "services/snapshots/seal.h"

#include <btrfsutil.h>

#include "bus/actor.h"
#include "bus/bus.h"
#include "lib/alloc.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/worker.h"
#include "schemas/store.h"

/* Before the name of a subvolume that is being filled. No id has it. */
#define UNSEALED "."

/* Only root may delete a subvolume outright, but its owner may empty and remove it. */
static int remove_subvolume(const char *path, struct error *err)
{
    if (file_exists(path) && btrfs_util_set_subvolume_read_only(path, false) != BTRFS_UTIL_OK)
        return fail_errno(err, "unseal %s", path);
    return tree_remove(path, err);
}

static int clone_files(const char *from, const char *to, struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};

    TRY(directory_list(from, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *source = xasprintf("%s/%s", from, (char *)names.items[i]);
        AUTO_FREE char *destination = xasprintf("%s/%s", to, (char *)names.items[i]);
        AUTO_CLOSE int clone = file_clone(source, destination, 0644, err);

        TRY(clone);
    }
    return 0;
}

static int make_subvolume(const char *incoming, const char *draft, const char *sealed,
                          struct error *err)
{
    if (btrfs_util_create_subvolume(draft, 0, NULL, NULL) != BTRFS_UTIL_OK)
        return fail_errno(err, "make the subvolume %s", draft);
    TRY(clone_files(incoming, draft, err));
    /* Making it read-only commits all of it to the disk. */
    if (btrfs_util_set_subvolume_read_only(draft, true) != BTRFS_UTIL_OK ||
        rename(draft, sealed) < 0)
        return fail_errno(err, "seal %s", sealed);
    return 0;
}

int seal(const char *snapshot_id, struct error *err)
{
    char draft_name[160];
    AUTO_FREE char *incoming = store_path(STORE_INCOMING, snapshot_id, NULL);
    AUTO_FREE char *draft =
        store_path(STORE_SNAPSHOTS, FORMAT(draft_name, UNSEALED "%s", snapshot_id), NULL);
    AUTO_FREE char *sealed = store_path(STORE_SNAPSHOTS, snapshot_id, NULL);
    int result = file_exists(sealed) ? 0 : make_subvolume(incoming, draft, sealed, err);
    struct error untidy;

    if ((remove_subvolume(draft, &untidy) < 0 || tree_remove(incoming, &untidy) < 0) && result == 0)
        return fail(err, untidy.code, "%s", untidy.message);
    return result;
}

static int seal_job(void *snapshot_id, struct error *err)
{
    return seal(snapshot_id, err);
}

static int receive(struct actor *actor, struct bus_event *event, struct error *err)
{
    int result = worker_run(seal_job, actor->id.text, err);

    bus_publish((struct publication){
        SNAPSHOT_SEALED, actor->id.text, event_lineage(event),
        MESSAGE(capture, actor->id.text, .error = result < 0 ? err->message : NULL)});
    actor_retire(actor);
    return result;
}

int seal_deliver(struct bus_event *event, struct error *err UNUSED)
{
    static struct troupe captures = {.receive = receive};

    actor_post(actor_get(&captures, event->subject_id.text), event);
    return 0;
}

int seal_set_up(struct error *err)
{
    AUTO_FREE char *snapshots = store_path(STORE_SNAPSHOTS, NULL, NULL);
    AUTO_OWNING_LIST struct list names = {0};

    TRY(directory_make(snapshots, 0700, err));
    TRY(directory_list(snapshots, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, names.items[i], NULL);

        if (text_after(names.items[i], UNSEALED))
            TRY(remove_subvolume(path, err));
    }
    return 0;
}
