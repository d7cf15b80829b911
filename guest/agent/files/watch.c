#include "guest/agent/files/watch.h"

#include <stdalign.h>
#include <string.h>
#include <sys/inotify.h>

#include "guest/agent/files/entry.h"
#include "guest/agent/files/operations.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/map.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define CHANGES (IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_DELETE_SELF)
/* Of changes that wait to be collected. Past it they are lost, and the collector is told so. */
#define MAX_BACKLOG_SIZE ((size_t)MIB(1))
#define AUTO_FREE_WATCH AUTO(watch_free)

struct watch {
    int notifier;
    struct site site;
    bool recursive, with_entries;
    struct map directories; /* paths, by the number of their inotify watch */
    struct buffer frames;
    struct fiber *gatherer; /* of one that is kept */
};

/* By id. The kernel bounds how many there can be. */
static struct map kept_watches;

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
    fiber_stop(watch->gatherer);
    MAP_EACH (&watch->directories, path)
        free(path);
    map_done(&watch->directories);
    buffer_done(&watch->frames);
    site_done(&watch->site);
    release_fd(&watch->notifier);
}

static void report(struct watch *watch, const char *path, const char *kind)
{
    const char *below = text_after(path, watch->site.path) ?: "";
    AUTO_ENTRY struct entry entry = {0};
    struct error err;

    if (watch->frames.length > MAX_BACKLOG_SIZE && watch->gatherer)
        return;

    bool is_there = watch->with_entries && entry_read(&entry, path, true, &err) == 0;
    frame_append(&watch->frames, MESSAGE(file_changed, path, kind, below + strspn(below, "/"),
                                         is_there ? &entry.record : NULL));
    if (watch->frames.length > MAX_BACKLOG_SIZE && watch->gatherer)
        frame_append(&watch->frames, MESSAGE(file_changed, "", "lost"));
}

/* `is_new`: what is in it came before it could be watched, and so is reported here. */
static int add_directory(struct watch *watch, const char *path, uint32_t flags, bool is_new,
                         struct error *err)
{
    int number = inotify_add_watch(watch->notifier, path, CHANGES | IN_ONLYDIR | flags);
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
            report(watch, inner, "created");
        if (add_directory(watch, inner, IN_DONT_FOLLOW, is_new, err) == -ENOSPC)
            return failed(err);
    }
    return 0;
}

/* A directory that has moved is no longer at the path that its events would name. */
static void drop_tree(struct watch *watch, const char *top)
{
    for (size_t i = 0; i < watch->directories.count; i++) {
        const struct map_entry *entry = &watch->directories.entries[i];
        const char *rest = text_after(entry->content, top);

        if (rest && (!*rest || *rest == '/'))
            inotify_rm_watch(watch->notifier, (int)strtol(entry->key, NULL, 10));
    }
}

static int note(struct watch *watch, const struct inotify_event *event, struct error *err)
{
    const char *directory = map_get(&watch->directories, DECIMAL(event->wd));

    if (event->mask & IN_Q_OVERFLOW)
        report(watch, "", "lost");
    if (event->mask & IN_IGNORED)
        free(map_remove(&watch->directories, DECIMAL(event->wd)));
    if (!directory || event->len == 0)
        return 0;

    AUTO_FREE char *path = xasprintf("%s/%s", directory, event->name);
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (event->mask & kinds[i].mask)
            report(watch, path, kinds[i].kind);
    if (!watch->recursive || !(event->mask & IN_ISDIR))
        return 0;
    if (event->mask & IN_MOVED_FROM)
        drop_tree(watch, path);
    if (event->mask & (IN_CREATE | IN_MOVED_TO) &&
        add_directory(watch, path, IN_DONT_FOLLOW, true, err) == -ENOSPC)
        return failed(err);
    return 0;
}

/* Returns whether there were any. */
static int read_changes(struct watch *watch, struct error *err)
{
    static alignas(struct inotify_event) char events[KIB(16)];
    AUTO_ACT bool acting = user_act_as(&watch->site.user);
    ssize_t length = read(watch->notifier, events, sizeof(events));

    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(events + at);

        TRY(note(watch, event, err));
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    return length > 0;
}

static void gather(void *argument)
{
    struct watch *watch = argument;
    struct error err;

    while (fiber_wait_fd(watch->notifier, POLLIN, NO_DEADLINE) == 0)
        if (read_changes(watch, &err) < 0)
            report(watch, "", "lost");
}

static int send_changes(struct call *call, struct watch *watch, struct error *err)
{
    AUTO_WATCH struct event *hangup = fiber_cancel_on_hangup(call->stream->fd);

    while (watch->directories.count > 0) {
        if (fiber_wait_fd(watch->notifier, POLLIN, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the reader has gone");
        TRY(read_changes(watch, err));
        TRY(stream_write(call->stream, watch->frames.data, watch->frames.length, err));
        buffer_consume(&watch->frames, watch->frames.length);
    }
    return fail(err, ENOENT, "%s has been removed", watch->site.path);
}

int serve_file_watch(struct call *call, struct error *err)
{
    const struct file_watch *request = call->request;
    AUTO_FREE_WATCH struct watch *watch = NEW(struct watch);

    *watch = (struct watch){inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                            .recursive = request->recursive, request->with_entries};
    if (watch->notifier < 0)
        return fail_errno(err, "start a watch");
    TRY(site_find(call, request->place, &watch->site, err));
    {
        AUTO_ACT bool acting = user_act_as(&watch->site.user);
        TRY(add_directory(watch, watch->site.path, 0, false, err));
    }
    if (!request->watch_id)
        return call_done(call, 0, err) ?: send_changes(call, watch, err);

    /* What is freed at the end is then the watch that had this id, if any. */
    watch->gatherer = fiber_start(gather, watch);
    watch = map_put(&kept_watches, request->watch_id, watch);
    return call_done(call, 0, err);
}

int serve_watch_collect(struct call *call, struct error *err)
{
    const struct watch_collect *request = call->request;
    struct watch *watch = map_get(&kept_watches, request->watch_id);

    if (!watch)
        return fail(err, ESRCH, "the sandbox has no watch %s", request->watch_id);
    if (request->end) {
        AUTO_FREE_WATCH struct watch *ended = map_remove(&kept_watches, request->watch_id);
        return call_done(call, 0, err);
    }
    /* What happened before this request belongs in its answer, whether or not it was gathered. */
    while (watch->frames.length <= MAX_BACKLOG_SIZE && read_changes(watch, err) > 0)
        continue;

    AUTO_BUFFER struct buffer frames = watch->frames;
    watch->frames = (struct buffer){0};
    frame_append(&frames, MESSAGE(done));
    return stream_write(call->stream, frames.data, frames.length, err);
}
