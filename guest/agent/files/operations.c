#include "guest/agent/files/operations.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/agent/files/entry.h"
#include "guest/agent/files/location.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

/* These bound a page with contents. The caller asks separately for what is left out. */
#define MAX_CONTENT_SIZE KIB(128)
#define FULL_PAGE_SIZE MIB(2)
#define MAX_CONTENTS_DEPTH 32

struct listing {
    struct buffer frames;
    int64_t count, limit;
    bool paged, detailed, contents;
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

/* Fails if the file is not of the size that its entry gives, like most of those in /proc. */
static bool read_content(const struct file_entry *entry, struct buffer *content)
{
    if (!S_ISREG(entry->mode) || entry->size > MAX_CONTENT_SIZE)
        return false;

    AUTO_CLOSE int fd =
        open(entry->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 ||
        pread(fd, buffer_reserve(content, entry->size + 1), entry->size + 1, 0) != entry->size)
        return false;
    buffer_commit(content, entry->size);
    return true;
}

static void append_entry(struct listing *listing, struct file_entry entry)
{
    AUTO_BUFFER struct buffer data = {0};
    struct chunk content;

    if (listing->contents && read_content(&entry, &data)) {
        content.data = buffer_bytes(&data);
        entry.content = &content;
    }
    frame_append(&listing->frames, MESSAGE_OF(file_entry, &entry));
}

static bool page_is_full(const struct listing *listing)
{
    return listing->paged && (listing->count == listing->limit ||
                              (listing->contents && listing->frames.length >= FULL_PAGE_SIZE));
}

static int list_directory(struct listing *listing, const char *directory, const char *after,
                          int64_t depth, struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};

    TRY(directory_list(directory, &names, err));
    for (size_t i = 0; i < names.count && !page_is_full(listing); i++) {
        if (after && strcmp(names.items[i], after) <= 0)
            continue;

        AUTO_FREE char *path =
            xasprintf("%s/%s", text_equal(directory, "/") ? "" : directory, (char *)names.items[i]);
        AUTO_ENTRY struct entry entry = {0};

        /*
         * Skip a file that has just been removed or is inaccessible, rather than failing the
         * listing. But a copy, which asks for contents, must not miss a file in silence.
         */
        if (entry_read(&entry, path, listing->detailed, err) < 0) {
            if (listing->contents && err->code == EACCES)
                return failed(err);
            continue;
        }
        append_entry(listing, entry.record);
        if (++listing->count > listing->limit)
            return fail(err, E2BIG, "there are more than %ld entries; list less at a time",
                        listing->limit);
        if (S_ISDIR(entry.record.mode) && depth > 1 &&
            list_directory(listing, path, NULL, depth - 1, err) == -E2BIG)
            return failed(err);
    }
    return 0;
}

int serve_file_list(struct call *call, struct error *err)
{
    const struct file_list *request = call->request;
    struct listing listing = {.limit = request->limit,
                              .paged = request->after != NULL,
                              .detailed = request->detailed,
                              .contents = request->contents};
    AUTO_LOCATION struct location location = {0};
    int result;

    TRY(location_resolve(call, request->place, &location, err));
    {
        AUTO_RESTORE_ROOT bool switched = user_switch(&location.user);
        result = list_directory(&listing, location.path, request->after,
                                request->contents ? MAX_CONTENTS_DEPTH : request->depth, err);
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
