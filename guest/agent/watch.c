#include "guest/agent/watch.h"

#include <stdalign.h>
#include <sys/inotify.h>

#include "guest/agent/files.h"
#include "lib/alloc.h"
#include "lib/fiber.h"
#include "lib/file.h"
#include "lib/map.h"
#include "lib/text.h"

#define CHANGES (IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_DELETE_SELF)

struct watch {
    int notifier;
    bool recursive;
    struct map directories; /* paths, by the number of their inotify watch */
    struct buffer frames;
};

static const struct {
    uint32_t mask;
    const char *kind;
} kinds[] = {
    {IN_CREATE | IN_MOVED_TO, "created"}, {IN_MODIFY, "modified"}, {IN_DELETE, "removed"},
    {IN_MOVED_FROM, "renamed"},           {IN_ATTRIB, "chmod"},
};

static void watch_done(struct watch *watch)
{
    char *path;

    MAP_EACH (&watch->directories, path)
        free(path);
    map_done(&watch->directories);
    buffer_done(&watch->frames);
    release_fd(&watch->notifier);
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
            frame_append(&watch->frames, MESSAGE(file_changed, inner, "created"));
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
        frame_append(&watch->frames, MESSAGE(file_changed, "", "lost"));
    if (event->mask & IN_IGNORED)
        free(map_remove(&watch->directories, DECIMAL(event->wd)));
    if (!directory || event->len == 0)
        return 0;

    AUTO_FREE char *path = xasprintf("%s/%s", directory, event->name);
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (event->mask & kinds[i].mask)
            frame_append(&watch->frames, MESSAGE(file_changed, path, kinds[i].kind));
    if (!watch->recursive || !(event->mask & IN_ISDIR))
        return 0;
    if (event->mask & IN_MOVED_FROM)
        drop_tree(watch, path);
    if (event->mask & (IN_CREATE | IN_MOVED_TO) &&
        add_directory(watch, path, IN_DONT_FOLLOW, true, err) == -ENOSPC)
        return failed(err);
    return 0;
}

static int read_changes(struct watch *watch, const struct user *user, struct error *err)
{
    static alignas(struct inotify_event) char events[KIB(16)];
    AUTO_ACT bool acting = user_act_as(user);
    ssize_t length = read(watch->notifier, events, sizeof(events));

    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(events + at);

        TRY(note(watch, event, err));
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    return 0;
}

int serve_file_watch(struct call *call, struct error *err)
{
    const struct file_watch *request = call->request;
    AUTO(watch_done) struct watch watch = {inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                                           request->recursive};
    AUTO_WATCH struct event *hangup = fiber_cancel_on_hangup(call->stream->fd);
    AUTO_SITE struct site site = {0};

    if (watch.notifier < 0)
        return fail_errno(err, "start a watch");
    TRY(site_find(call, request->place, &site, err));
    {
        AUTO_ACT bool acting = user_act_as(&site.user);
        TRY(add_directory(&watch, site.path, 0, false, err));
    }
    TRY(call_done(call, 0, err));
    while (watch.directories.count > 0) {
        if (fiber_wait_fd(watch.notifier, POLLIN, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the reader has gone");
        TRY(read_changes(&watch, &site.user, err));
        TRY(stream_write(call->stream, watch.frames.data, watch.frames.length, err));
        buffer_consume(&watch.frames, watch.frames.length);
    }
    return fail(err, ENOENT, "%s has been removed", site.path);
}
