#include "services/snapshots/store/seal.h"

#include <string.h>

#include "bus/actor.h"
#include "bus/bus.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "services/snapshots/chunks/upload.h"
#include "services/snapshots/store/cache.h"

static int clone_files(const char *directory, const void *argument, struct error *err)
{
    const struct capture *capture = argument;
    AUTO_FREE char *incoming = store_path(STORE_INCOMING, capture->snapshot_id, NULL);
    AUTO_FREE char *owner = xasprintf("%s/" FILE_OWNER, incoming);
    AUTO_OWNING_LIST struct list names = {0};

    if (capture->org_id)
        TRY(file_replace(owner, (struct bytes){capture->org_id, strlen(capture->org_id)}, 0600,
                         err));
    TRY(directory_list(incoming, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *source = xasprintf("%s/%s", incoming, (char *)names.items[i]);
        AUTO_FREE char *destination = xasprintf("%s/%s", directory, (char *)names.items[i]);

        TRY(file_clone(source, destination, 0644, NULL, err));
    }
    return 0;
}

/* The event may be repeated after its snapshot has been sealed, or even uploaded and evicted. */
static int seal(const struct capture *capture, struct error *err)
{
    AUTO_FREE char *manifest = store_path(STORE_INCOMING, capture->snapshot_id, FILE_MANIFEST);
    AUTO_UNPIN struct cache_pin pin = {0};

    if (cache_pin(&pin, capture->snapshot_id) ||
        (!file_exists(manifest) && upload_is_confirmed(capture->snapshot_id)))
        return 0;
    return cache_add(capture->snapshot_id, clone_files, capture, err);
}

static int receive(struct actor *actor, struct bus_event *event, struct error *err)
{
    struct capture capture = *(const struct capture *)event->body;
    int result = seal(&capture, err);

    capture.error = result < 0 ? err->message : NULL;
    bus_publish((struct publication){SNAPSHOT_SEALED, actor->id.text, event_trace_context(event),
                                     MESSAGE_OF(capture, &capture)});
    /* A base snapshot has no organization, and is uploaded only along with its first descendant. */
    if (capture.org_id && result == 0)
        upload_in_background(capture.snapshot_id, event);
    else if (capture.org_id)
        bus_publish((struct publication){SNAPSHOT_DURABLE, actor->id.text,
                                         event_trace_context(event),
                                         MESSAGE_OF(capture, &capture)});
    actor_exit_when_idle(actor);
    TRY(store_remove(STORE_INCOMING, capture.snapshot_id, err));
    return result;
}

int seal_handle_captured(struct bus_event *event, struct error *err UNUSED)
{
    static struct actor_type captures = {.receive = receive};

    actor_post(actor_get(&captures, event->subject_id.text), event);
    return 0;
}
