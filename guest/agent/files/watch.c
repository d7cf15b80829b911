#include "guest/agent/files/watch.h"

#include <stdalign.h>
#include <string.h>
#include <sys/inotify.h>

#include "guest/agent/files/entry.h"
#include "guest/agent/files/location.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/map.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define WATCHED_EVENTS (IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_DELETE_SELF)
/* The limit on queued changes. Later ones are dropped, and a "lost" change is reported instead. */
#define MAX_BACKLOG_SIZE ((size_t)MIB(1))
#define AUTO_FREE_WATCH AUTO(watch_free)

struct watch {
    int inotify_fd;
    struct location root;
    bool recursive, with_entries;
    struct map directories; /* paths, by the number of their inotify watch */
    struct buffer frames;
    struct fiber *poller; /* queues changes in the background; only for a watch with an id */
};

/* The kernel's limit on inotify instances bounds their number. */
static struct map watches_by_id;

static const struct {
    uint32_t mask;
    const char *kind;
} kinds[] = {
    {IN_CREATE | IN_MOVED_TO, "created"}, {IN_MODIFY, "modified"}, {IN_DELETE, "removed"},
    {IN_MOVED_FROM, "renamed"},           {IN_ATTRIB, "chmod"},
};

static void watch_free(struct watch **owned)
{
    AUTO_FREE struct watch *watch = TAKE(*owned);
    char *path;

    if (!watch)
        return;
    fiber_stop(watch->poller);
    MAP_EACH (&watch->directories, path)
        free(path);
    map_done(&watch->directories);
    buffer_done(&watch->frames);
    location_done(&watch->root);
    release_fd(&watch->inotify_fd);
}

static void queue_change(struct watch *watch, const char *path, const char *kind)
{
    const char *below = text_after(path, watch->root.path) ?: "";
    AUTO_ENTRY struct entry entry = {0};
    struct error err;

    if (watch->frames.length > MAX_BACKLOG_SIZE && watch->poller)
        return;

    bool has_entry = watch->with_entries && entry_read(&entry, path, true, &err) == 0;
    frame_append(&watch->frames, MESSAGE(file_changed, path, kind, below + strspn(below, "/"),
                                         has_entry ? &entry.record : NULL));
    if (watch->frames.length > MAX_BACKLOG_SIZE && watch->poller)
        frame_append(&watch->frames, MESSAGE(file_changed, "", "lost"));
}

/*
 * If `is_new` is set, the directory's files were created before it was watched, so report them
 * here.
 */
static int add_directory(struct watch *watch, const char *path, uint32_t flags, bool is_new,
                         struct error *err)
{
    int number = inotify_add_watch(watch->inotify_fd, path, WATCHED_EVENTS | IN_ONLYDIR | flags);
    AUTO_OWNING_LIST struct list names = {0};

    if (number < 0)
        return errno == ENOSPC ? fail(err, ENOSPC, "too many directories to watch")
                               : fail_errno(err, "%s", path);
    free(map_put(&watch->directories, DECIMAL(number), xstrdup(path)));
    if (watch->recursive)
        TRY(directory_list(path, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = xasprintf("%s/%s", path, (char *)names.items[i]);

        if (is_new)
            queue_change(watch, inner, "created");
        if (add_directory(watch, inner, IN_DONT_FOLLOW, is_new, err) == -ENOSPC)
            return failed(err);
    }
    return 0;
}

/* A directory that has moved must be unwatched, or its events would report its old path. */
static void unwatch_tree(struct watch *watch, const char *top)
{
    for (size_t i = 0; i < watch->directories.count; i++) {
        const struct map_entry *entry = &watch->directories.entries[i];
        const char *rest = text_after(entry->content, top);

        if (rest && (!*rest || *rest == '/'))
            inotify_rm_watch(watch->inotify_fd, (int)strtol(entry->key, NULL, 10));
    }
}

static int handle_event(struct watch *watch, const struct inotify_event *event, struct error *err)
{
    const char *directory = map_get(&watch->directories, DECIMAL(event->wd));

    if (event->mask & IN_Q_OVERFLOW)
        queue_change(watch, "", "lost");
    if (event->mask & IN_IGNORED)
        free(map_remove(&watch->directories, DECIMAL(event->wd)));
    if (!directory || event->len == 0)
        return 0;

    AUTO_FREE char *path = xasprintf("%s/%s", directory, event->name);
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (event->mask & kinds[i].mask)
            queue_change(watch, path, kinds[i].kind);
    if (!watch->recursive || !(event->mask & IN_ISDIR))
        return 0;
    if (event->mask & IN_MOVED_FROM)
        unwatch_tree(watch, path);
    if (event->mask & (IN_CREATE | IN_MOVED_TO) &&
        add_directory(watch, path, IN_DONT_FOLLOW, true, err) == -ENOSPC)
        return failed(err);
    return 0;
}

/* Reads one batch of events. Sets `got_events`, which may be NULL, to whether there were any. */
static int read_changes(struct watch *watch, bool *got_events, struct error *err)
{
    static alignas(struct inotify_event) char events[KIB(16)];
    AUTO_RESTORE_ROOT bool switched = user_switch(&watch->root.user);
    ssize_t length = read(watch->inotify_fd, events, sizeof(events));

    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(events + at);

        TRY(handle_event(watch, event, err));
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    if (got_events)
        *got_events = length > 0;
    return 0;
}

static void poll_changes(void *argument)
{
    struct watch *watch = argument;
    struct error err;

    while (fiber_wait_fd(watch->inotify_fd, POLLIN, NO_DEADLINE) == 0)
        if (read_changes(watch, NULL, &err) < 0)
            queue_change(watch, "", "lost");
}

static int send_changes(struct call *call, struct watch *watch, struct error *err)
{
    AUTO_WATCH struct event *hangup = fiber_cancel_on_hangup(call->stream->fd);

    while (watch->directories.count > 0) {
        if (fiber_wait_fd(watch->inotify_fd, POLLIN, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the host has closed the connection");
        TRY(read_changes(watch, NULL, err));
        TRY(stream_write(call->stream, watch->frames.data, watch->frames.length, err));
        buffer_consume(&watch->frames, watch->frames.length);
    }
    return fail(err, ENOENT, "%s has been removed", watch->root.path);
}

int serve_file_watch(struct call *call, struct error *err)
{
    const struct file_watch *request = call->request;
    AUTO_FREE_WATCH struct watch *watch = NEW(struct watch);

    *watch = (struct watch){.inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                            .recursive = request->recursive,
                            .with_entries = request->with_entries};
    if (watch->inotify_fd < 0)
        return fail_errno(err, "start a watch");
    TRY(location_resolve(call, request->place, &watch->root, err));
    {
        AUTO_RESTORE_ROOT bool switched = user_switch(&watch->root.user);
        TRY(add_directory(watch, watch->root.path, 0, false, err));
    }
    if (!request->watch_id) {
        TRY(call_send_done(call, 0, err));
        return send_changes(call, watch, err);
    }

    /* The map takes the new watch. Any earlier one with this id is freed on return. */
    watch->poller = fiber_start(poll_changes, watch);
    watch = map_put(&watches_by_id, request->watch_id, watch);
    return call_send_done(call, 0, err);
}

int serve_watch_collect(struct call *call, struct error *err)
{
    const struct watch_collect *request = call->request;
    struct watch *watch = map_get(&watches_by_id, request->watch_id);

    if (!watch)
        return fail(err, ESRCH, "the sandbox has no watch %s", request->watch_id);
    if (request->end) {
        AUTO_FREE_WATCH struct watch *ended = map_remove(&watches_by_id, request->watch_id);
        return call_send_done(call, 0, err);
    }
    /*
     * The reply must include every change from before the request, so read what is still pending.
     */
    for (bool more = true; more && watch->frames.length <= MAX_BACKLOG_SIZE;)
        if (read_changes(watch, &more, err) < 0)
            break;

    AUTO_BUFFER struct buffer frames = watch->frames;
    watch->frames = (struct buffer){0};
    frame_append(&frames, MESSAGE(done));
    return stream_write(call->stream, frames.data, frames.length, err);
}
