#include "guest/agent/files/operations.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/agent/files/entry.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

struct listing {
    struct buffer frames;
    int64_t count, limit;
    const char *after;
    bool detailed;
};

int site_find(struct call *call, const struct place *place, struct site *site, struct error *err)
{
    TRY(user_find(call, place->user, &site->user, err));
    site->user.has_root_rights = place->as_root;
    site->path = user_path(&site->user, place->path);
    for (size_t length = strlen(site->path); length > 1 && site->path[length - 1] == '/';)
        site->path[--length] = '\0';
    call->faulty_field = "path";
    return 0;
}

void site_done(struct site *site)
{
    free(site->path);
}

/* Returns the file's mode. */
static int append_entry(struct buffer *frames, const char *path, bool detailed, struct error *err)
{
    AUTO_ENTRY struct entry entry = {0};

    TRY(entry_read(&entry, path, detailed, err));
    frame_append(frames, MESSAGE_OF(file_entry, &entry.record));
    return (int)entry.record.mode;
}

int serve_file_stat(struct call *call, struct error *err)
{
    const struct file_stat *request = call->request;
    AUTO_BUFFER struct buffer frame = {0};
    AUTO_SITE struct site site = {0};

    TRY(site_find(call, request->place, &site, err));
    {
        AUTO_ACT bool acting = user_act_as(&site.user);
        TRY(append_entry(&frame, site.path, request->detailed, err));
    }
    return stream_write(call->stream, frame.data, frame.length, err);
}

static int list(struct listing *listing, const char *directory, int64_t depth, struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};

    TRY(directory_list(directory, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        if (listing->after &&
            (listing->count == listing->limit || strcmp(names.items[i], listing->after) <= 0))
            continue;

        AUTO_FREE char *path =
            xasprintf("%s/%s", text_equal(directory, "/") ? "" : directory, (char *)names.items[i]);
        int mode = append_entry(&listing->frames, path, listing->detailed, err);

        /* Whatever has just gone, or is closed to this user, spoils no listing around it. */
        if (mode < 0)
            continue;
        if (++listing->count > listing->limit)
            return fail(err, E2BIG, "there are more than %ld entries; list less at a time",
                        listing->limit);
        if (S_ISDIR(mode) && depth > 1 && list(listing, path, depth - 1, err) == -E2BIG)
            return failed(err);
    }
    return 0;
}

int serve_file_list(struct call *call, struct error *err)
{
    const struct file_list *request = call->request;
    struct listing listing = {
        .limit = request->limit, .after = request->after, .detailed = request->detailed};
    AUTO_SITE struct site site = {0};
    int result;

    TRY(site_find(call, request->place, &site, err));
    {
        AUTO_ACT bool acting = user_act_as(&site.user);
        result = list(&listing, site.path, request->depth, err);
    }

    AUTO_BUFFER struct buffer frames = listing.frames;
    TRY(result);
    frame_append(&frames, MESSAGE(done, .count = listing.count));
    return stream_write(call->stream, frames.data, frames.length, err);
}

static int make_directory(const struct site *site, bool parents, struct error *err)
{
    AUTO_ACT bool acting = user_act_as(&site->user);

    if (!parents && mkdir(site->path, 0777) < 0 && errno != EEXIST)
        return fail_errno(err, "%s", site->path);
    return directory_make(site->path, 0777, err);
}

int serve_file_mkdir(struct call *call, struct error *err)
{
    const struct file_mkdir *request = call->request;
    AUTO_SITE struct site site = {0};

    TRY(site_find(call, request->place, &site, err));
    TRY(make_directory(&site, request->parents, err));
    return call_done(call, 0, err);
}

static int remove_file(const struct site *site, bool recursive, struct error *err)
{
    AUTO_ACT bool acting = user_act_as(&site->user);

    if (remove(site->path) == 0 || errno == ENOENT)
        return 0;
    return recursive && errno == ENOTEMPTY ? tree_remove(site->path, err)
                                           : fail_errno(err, "%s", site->path);
}

int serve_file_remove(struct call *call, struct error *err)
{
    const struct file_remove *request = call->request;
    AUTO_SITE struct site site = {0};

    TRY(site_find(call, request->place, &site, err));
    TRY(remove_file(&site, request->recursive, err));
    return call_done(call, 0, err);
}

static int rename_file(const struct site *site, const struct file_rename *request,
                       struct error *err)
{
    AUTO_FREE char *destination = user_path(&site->user, request->new_path);
    AUTO_FREE char *directory = xstrdup(destination);
    AUTO_ACT bool acting = user_act_as(&site->user);

    if (request->parents && lstat(site->path, &(struct stat){0}) == 0)
        TRY(directory_make(dirname(directory), 0777, err));
    return rename(site->path, destination) < 0
               ? fail_errno(err, "rename %s to %s", site->path, destination)
               : 0;
}

int serve_file_rename(struct call *call, struct error *err)
{
    const struct file_rename *request = call->request;
    AUTO_SITE struct site site = {0};

    TRY(site_find(call, request->place, &site, err));
    TRY(rename_file(&site, request, err));
    return call_done(call, 0, err);
}
