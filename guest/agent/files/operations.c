#include "guest/agent/files/operations.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/agent/files/entry.h"
#include "guest/agent/files/location.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

struct listing {
    struct buffer frames;
    int64_t count, limit;
    const char *after;
    bool detailed;
};

int serve_file_stat(struct call *call, struct error *err)
{
    const struct file_stat *request = call->request;
    AUTO_ENTRY struct entry entry = {0};
    AUTO_LOCATION struct location location = {0};

    TRY(location_resolve(call, request->place, &location, err));
    {
        AUTO_RESTORE_ROOT bool switched = user_switch(&location.user);
        TRY(entry_read(&entry, location.path, request->detailed, err));
    }

    AUTO_BUFFER struct buffer frame = {0};
    frame_append(&frame, MESSAGE_OF(file_entry, &entry.record));
    return stream_write(call->stream, frame.data, frame.length, err);
}

static int list_directory(struct listing *listing, const char *directory, int64_t depth,
                          struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};

    TRY(directory_list(directory, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        if (listing->after &&
            (listing->count == listing->limit || strcmp(names.items[i], listing->after) <= 0))
            continue;

        AUTO_FREE char *path =
            xasprintf("%s/%s", text_equal(directory, "/") ? "" : directory, (char *)names.items[i]);
        AUTO_ENTRY struct entry entry = {0};

        /*
         * Skip a file that has just been removed or is inaccessible, rather than failing the
         * listing.
         */
        if (entry_read(&entry, path, listing->detailed, err) < 0)
            continue;
        frame_append(&listing->frames, MESSAGE_OF(file_entry, &entry.record));
        if (++listing->count > listing->limit)
            return fail(err, E2BIG, "there are more than %ld entries; list less at a time",
                        listing->limit);
        if (S_ISDIR(entry.record.mode) && depth > 1 &&
            list_directory(listing, path, depth - 1, err) == -E2BIG)
            return failed(err);
    }
    return 0;
}

int serve_file_list(struct call *call, struct error *err)
{
    const struct file_list *request = call->request;
    struct listing listing = {
        .limit = request->limit, .after = request->after, .detailed = request->detailed};
    AUTO_LOCATION struct location location = {0};
    int result;

    TRY(location_resolve(call, request->place, &location, err));
    {
        AUTO_RESTORE_ROOT bool switched = user_switch(&location.user);
        result = list_directory(&listing, location.path, request->depth, err);
    }

    AUTO_BUFFER struct buffer frames = listing.frames;
    TRY(result);
    frame_append(&frames, MESSAGE(done, .count = listing.count));
    return stream_write(call->stream, frames.data, frames.length, err);
}

static int make_directory(const struct location *location, bool parents, struct error *err)
{
    AUTO_RESTORE_ROOT bool switched = user_switch(&location->user);

    if (!parents && mkdir(location->path, 0777) < 0 && errno != EEXIST)
        return fail_errno(err, "%s", location->path);
    return directory_make(location->path, 0777, err);
}

int serve_file_mkdir(struct call *call, struct error *err)
{
    const struct file_mkdir *request = call->request;
    AUTO_LOCATION struct location location = {0};

    TRY(location_resolve(call, request->place, &location, err));
    TRY(make_directory(&location, request->parents, err));
    return call_send_done(call, 0, err);
}

static int remove_file(const struct location *location, bool recursive, struct error *err)
{
    AUTO_RESTORE_ROOT bool switched = user_switch(&location->user);

    if (remove(location->path) == 0 || errno == ENOENT)
        return 0;
    return recursive && errno == ENOTEMPTY ? tree_remove(location->path, err)
                                           : fail_errno(err, "%s", location->path);
}

int serve_file_remove(struct call *call, struct error *err)
{
    const struct file_remove *request = call->request;
    AUTO_LOCATION struct location location = {0};

    TRY(location_resolve(call, request->place, &location, err));
    TRY(remove_file(&location, request->recursive, err));
    return call_send_done(call, 0, err);
}

static int rename_file(const struct location *location, const struct file_rename *request,
                       struct error *err)
{
    AUTO_FREE char *destination = user_path(&location->user, request->new_path);
    AUTO_FREE char *directory = xstrdup(destination);
    AUTO_RESTORE_ROOT bool switched = user_switch(&location->user);

    if (request->parents && lstat(location->path, &(struct stat){0}) == 0)
        TRY(directory_make(dirname(directory), 0777, err));
    return rename(location->path, destination) < 0
               ? fail_errno(err, "rename %s to %s", location->path, destination)
               : 0;
}

int serve_file_rename(struct call *call, struct error *err)
{
    const struct file_rename *request = call->request;
    AUTO_LOCATION struct location location = {0};

    TRY(location_resolve(call, request->place, &location, err));
    TRY(rename_file(&location, request, err));
    return call_send_done(call, 0, err);
}
